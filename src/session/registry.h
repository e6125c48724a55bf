/* The process's active sessions. Thread-safe, and a forked child starts with none.
 *
 * Whoever uses a session holds the registry's lock for reading and then the session's own. So a
 * session that has been taken out belongs to the taker alone. */
#pragma once

#include "session/session.h"

/* Gives the session its id, and takes it over. False if memory ran out. */
BB_MUST_CHECK bool bb_registry_add(struct bb_session *session, struct boundby_session_id *id);

/* With a NULL `id`, any of that profiler's. The caller owns it. NULL if there is none. */
struct bb_session *bb_registry_take(const struct boundby_profiler *owner, const char *id);

/* As boundby_get_active_sessions(). */
size_t bb_registry_list(const struct boundby_profiler *owner, struct boundby_session_id *out,
                        size_t capacity);

/* It may allocate, but take no lock. If memory runs out, the session records no more. */
typedef enum boundby_status bb_session_work(struct bb_session *session, const void *argument);

/* Returns what `work` does, or why it could not be done. */
enum boundby_status bb_registry_use(const struct boundby_profiler *owner, const char *id,
                                    bb_session_work *work, const void *argument);

enum bb_session_set { BB_ALL_SESSIONS, BB_WATCHING_SESSIONS };

/* Leaves the thread's message as it is. */
void bb_registry_use_each(enum bb_session_set set, bb_session_work *work, const void *argument);

enum boundby_status bb_refuse_session(const char *id);

/* Code between these may hold further locks, such as SQLite's: a fork waits for it to end. They do
 * not nest. */
void bb_fork_delay_begin(void);
void bb_fork_delay_end(void);
