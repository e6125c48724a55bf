/* The agent's link to the recorder: this process's ring, and its counts of what was lost. */
#pragma once

#include "base/macros.h"
#include "wire/channel.h"
#include "wire/records.h"

/* Makes a ring and hands it to the recorder. False, with nothing left open, if that fails. In a
 * forked child, replaces the parent's ring. Not thread-safe. */
bool bb_link_open(const struct bb_invitation *invitation);

/* All that follows is signal-safe, never waits, and does nothing without a link. */

/* Whether a recorder is listening. Once false, it stays so in this process. */
bool bb_link_is_open(void);

/* False in a child of vfork() or of a raw clone(), which sees its parent's agent. */
bool bb_link_is_ours(void);

/* Those parts of the shared memory, or NULL. */
struct bb_channel_header *bb_link_header(void);
struct bb_node_table *bb_link_table(void);

/* Space for a record, to be filled and passed to bb_ring_commit(); NULL if the ring is full. Ranges
 * are refused first and stacks next, so that they never crowd out rarer records. */
BB_MUST_CHECK void *bb_link_claim(enum bb_record_type type, size_t size);

/* Claims, copies and commits. False if the ring is full. */
bool bb_link_send(enum bb_record_type type, const void *payload, size_t size);

/* Tells the user, in a whole sentence, what the profile lacks and how to get it. */
void bb_link_note(const char *text);

void bb_link_count_loss(enum bb_loss loss, uint64_t count);
