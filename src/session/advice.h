/* What holds a finished session's model back, and what to try. */
#pragma once

#include "session/session.h"

/* The result's bottlenecks and recommendations, the gravest first. */
void bb_advice_put(bb_document *out, const struct bb_session *session);
