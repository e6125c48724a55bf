/* A finding in the making. */
#pragma once

#include "analysis/findings/portion.h"
#include "analysis/wording.h"

struct bb_draft {
    const struct bb_analysis *analysis;
    const struct bb_profile *profile;
    const char *kind;
    enum bb_cause cause;
    bb_id frame;
    int64_t saved_ns;          /* Of the part that is judged. */
    bool stands_without_gain;  /* It answers a question that the summary raises. */
    bool replaces_its_cause;   /* It says all that the general finding on that cause would. */
    struct bb_phrase evidence; /* Sentences. */
    struct bb_phrase remedy;   /* A sentence, without its full stop. */
};

/* Each fills in a draft, or returns false if it has nothing to say. */
typedef bool bb_rule(struct bb_draft *draft);

/* These end in NULL. */
extern bb_rule *const bb_compiler_rules[];
extern bb_rule *const bb_flop_rules[];
extern bb_rule *const bb_gpu_rules[];
extern bb_rule *const bb_library_rules[];
extern bb_rule *const bb_loader_rules[];
extern bb_rule *const bb_memory_rules[];
extern bb_rule *const bb_rank_rules[];
extern bb_rule *const bb_task_rules[];
extern bb_rule *const bb_thread_rules[];

/* The finding on the largest place of `draft->cause`. */
bool bb_draft_general(struct bb_draft *draft);

bool bb_draft_slowdown(struct bb_draft *draft);

static inline int64_t bb_draft_time_of(const struct bb_draft *draft, enum bb_cause cause)
{
    return draft->analysis->verdict.causes.ns[cause];
}

static inline struct bb_phrase bb_draft_share(const struct bb_draft *draft, int64_t ns)
{
    return bb_say_percent(bb_share(ns, draft->analysis->verdict.ns));
}

static inline struct bb_phrase bb_draft_place(const struct bb_draft *draft)
{
    return bb_say_frame(draft->profile, draft->frame);
}

/* Names it, and gives it what the replay under `change` saved. */
static inline void bb_draft_begin(struct bb_draft *draft, const char *kind, enum bb_cause cause,
                                  int change)
{
    draft->kind = kind;
    draft->cause = cause;
    draft->saved_ns = draft->analysis->gains.of_part_ns[change];
}

/* For a finding on a whole cause. False if the critical path has none of it. */
static inline bool bb_draft_begin_at_hotspot(struct bb_draft *draft, const char *kind,
                                             enum bb_cause cause)
{
    const struct bb_hotspot *hotspot = bb_verdict_hotspot(&draft->analysis->verdict, cause);
    bb_draft_begin(draft, kind, cause, cause);
    draft->frame = hotspot ? hotspot->frame : 0;
    return hotspot != NULL;
}

/* Names it, puts it on the portion's largest place and cause, and takes all of that as saved. */
static inline void bb_draft_begin_on(struct bb_draft *draft, const char *kind,
                                     const struct bb_portion *portion)
{
    draft->kind = kind;
    draft->cause = bb_causes_largest(&portion->causes);
    draft->frame = portion->frame.id;
    draft->saved_ns = portion->ns;
}
