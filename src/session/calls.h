/* Books calls of layers and operators, whether the caller timed them or we do. These act for the
 * calling thread, and take arguments that have been checked. */
#pragma once

#include "session/session.h"

#define BB_DEEPEST_NESTING 500

/* Adds it if it is new, which moves the others. */
struct bb_session_thread *bb_calling_thread(struct bb_session *session);

/* NULL if it has recorded nothing. */
struct bb_session_thread *bb_calling_thread_if_known(const struct bb_session *session);

/* For a forked child, whose thread has another id. */
void bb_calls_restart_after_fork(void);

/* What it is in; all zeros if nothing. */
struct bb_open_call bb_thread_innermost(const struct bb_session_thread *thread);

void bb_thread_charge(struct bb_session *session, const struct bb_session_thread *thread,
                      uint32_t node, uint32_t stack, int64_t ns);

/* The node of an operator of that type, a text, inside `outer`. */
uint32_t bb_calls_operator_node(struct bb_session *session, uint32_t outer, uint32_t type);

void bb_calls_record_layer(struct bb_session *session,
                           const struct boundby_layer_execution *execution);
void bb_calls_record_operation(struct bb_session *session,
                               const struct boundby_operation *operation);

/* False if the thread is too deep in layers. */
bool bb_calls_begin_layer(struct bb_session *session,
                          const struct boundby_layer_execution *execution);

/* False if the thread is in no layer. */
bool bb_calls_end_layer(struct bb_session *session, int64_t now);

/* Leaves time that we spent on gradients out of all that the thread is in. */
void bb_calls_excuse(struct bb_session *session, int64_t ns);
