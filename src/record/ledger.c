#include "record/ledger.h"

#include "base/clock.h"

/* Every interrupt takes a few microseconds from a thread. Booked singly, they would double the
 * timeline, so they are carried until they amount to this. */
#define SHORTEST_QUEUE (500 * BB_US)

/* The time between two glimpses. */
struct split {
    int64_t run, queue, blocked;
};

void bb_ledger_init(struct bb_ledger *ledger, struct bb_track *track, int64_t period,
                    struct bb_reading start, struct bb_label unsampled)
{
    *ledger =
        (struct bb_ledger){ .track = track, .period = period, .booked = start, .run = unsampled };
}

static void book(struct bb_ledger *ledger, const struct bb_label *label, int64_t ns)
{
    if (ns <= 0)
        return;
    struct bb_segment segment = { .start = ledger->booked.time,
                                  .end = ledger->booked.time + ns,
                                  .stack = label->stack,
                                  .peer = label->peer,
                                  .cause = label->cause,
                                  .is_blocked = label->is_blocked };
    bb_track_add_segment(ledger->track, segment);
    ledger->booked.time = segment.end;
}

static void book_queue(struct bb_ledger *ledger, const struct bb_label *label, int64_t ns)
{
    struct bb_label queued = { .stack = label->stack, .cause = BB_CAUSE_CPU_QUEUE };
    book(ledger, label->is_known ? label : &queued, ns);
}

/* What does not fit, because a reading was late, stays owed until the next time. */
static struct split split_until(struct bb_ledger *ledger, struct bb_reading reading,
                                bool has_blocked)
{
    int64_t wall = BB_MAX(reading.time - ledger->booked.time, 0);
    struct split split = { .run = BB_CLAMP(reading.cpu_ns - ledger->booked.cpu_ns, 0, wall) };
    split.queue = BB_CLAMP(ledger->queue_ns - ledger->queue_booked_ns, 0, wall - split.run);
    ledger->booked.cpu_ns += split.run;
    ledger->queue_booked_ns += split.queue;
    /* A hypervisor's and an interrupt's share shows on neither clock. */
    if (has_blocked)
        split.blocked = wall - split.run - split.queue;
    else
        split.queue = wall - split.run;

    int64_t awake = split.run + split.queue, owed = ledger->queue_carried_ns + split.queue;
    split.queue = owed < SHORTEST_QUEUE ? 0 : BB_MIN(owed, awake);
    split.run = awake - split.queue;
    ledger->queue_carried_ns = owed - split.queue;
    return split;
}

static struct bb_sequel *sequel_of_wait(struct bb_ledger *ledger)
{
    return &ledger->sequels[ledger->wait.stack % BB_COUNT(ledger->sequels)];
}

static void leave_wait(struct bb_ledger *ledger)
{
    if (ledger->is_waiting && ledger->booked.time - ledger->wait_start < ledger->period)
        ledger->brief_wait = ledger->wait;
    ledger->is_waiting = false;
}

/* Waits are sighted in proportion to their length, so the last brief one is a fair draw. */
static struct bb_label missed_wait(const struct bb_ledger *ledger, const struct bb_label *running)
{
    if (ledger->brief_wait.stack && !running->is_known)
        return ledger->brief_wait;
    return (struct bb_label){ .stack = running->stack,
                              .cause = running->is_known ? running->cause : BB_CAUSE_IO,
                              .is_blocked = true };
}

void bb_ledger_ran(struct bb_ledger *ledger, struct bb_reading reading, bool has_blocked,
                   const struct bb_label *label)
{
    struct bb_label next = label ? *label : ledger->run;
    /* One that was taken before the latest sighting has been overtaken. */
    if (reading.time > ledger->booked.time) {
        bool was_waiting = ledger->is_waiting;
        struct split split = split_until(ledger, reading, has_blocked || was_waiting);
        if (was_waiting && label)
            *sequel_of_wait(ledger) = (struct bb_sequel){ ledger->wait.stack, next };
        leave_wait(ledger);
        /* A signal waits for a long system call to return, so the later sample explains a gap. */
        int64_t tail =
            ledger->has_sample && !was_waiting ? BB_MIN(split.run, ledger->period) / 2 : 0;
        struct bb_label wait = was_waiting ? ledger->wait : missed_wait(ledger, &next);
        book(ledger, &ledger->run, tail);
        book(ledger, &wait, split.blocked);
        book_queue(ledger, was_waiting ? &wait : &next, split.queue);
        book(ledger, &next, split.run - tail);
    }
    if (label) {
        ledger->run = next;
        ledger->has_sample = true;
    }
}

void bb_ledger_waited(struct bb_ledger *ledger, struct bb_reading reading,
                      const struct bb_label *label, const struct bb_label *nearby)
{
    bool was_waiting = ledger->is_waiting;
    bool is_new = !was_waiting || reading.cpu_ns != ledger->booked.cpu_ns;
    if (is_new) {
        leave_wait(ledger);
        ledger->wait_start = reading.time;
    }
    struct split split = split_until(ledger, reading, true);
    const struct bb_sequel *sequel = sequel_of_wait(ledger);
    const struct bb_label *running = nearby;
    if (was_waiting && sequel->wait_stack == ledger->wait.stack)
        running = &sequel->run;
    else if (!was_waiting && ledger->has_sample)
        running = &ledger->run;
    int64_t tail = was_waiting ? split.blocked / 2 : 0;
    book(ledger, &ledger->wait, tail);
    book_queue(ledger, was_waiting ? &ledger->wait : running, split.queue);
    book(ledger, running, split.run);
    book(ledger, label, split.blocked - tail);
    ledger->wait = *label;
    ledger->is_waiting = true;
}

void bb_ledger_extend(struct bb_ledger *ledger, int64_t time)
{
    book(ledger, ledger->is_waiting ? &ledger->wait : &ledger->run, time - ledger->booked.time);
}
