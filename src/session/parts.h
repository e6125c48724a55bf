/* The result's JSON, which docs/sessions.md describes. */
#pragma once

#include "session/session.h"

/* One object with the eight parts of a finished session, and its notes. */
void bb_parts_put(bb_document *out, const struct bb_session *session);
