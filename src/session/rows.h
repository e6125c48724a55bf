/* Turns a finished session into a profile's rows. */
#pragma once

#include "profile/catalog.h"
#include "session/session.h"

/* The catalog is that of an empty profile. */
void bb_rows_write(struct bb_catalog *catalog, const struct bb_session *session);
