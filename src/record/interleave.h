/* Makes one stack of a thread's Python and native frames, and reads its cause off them. */
#pragma once

#include "record/recording.h"

/* What a thread was doing when its frames were taken. */
enum bb_posture {
    BB_POSTURE_RUNNING,
    BB_POSTURE_BLOCKED,
    BB_POSTURE_CALLING, /* The GPU's API, whose own frames are left out. */
};

struct bb_frames {
    enum bb_posture posture;
    struct bb_py_walk walk;
    const struct bb_py_frame *python;
    const struct bb_snapshot *snapshot; /* Its size is 0 if only Python's frames were taken. */
};

/* The cause is that of a known frame, else of running there. The stack is 0 if nothing is left of
 * the frames. *is_whole tells whether none is missing. Leaves the native frames in the recording's
 * `unwound`. */
struct bb_label bb_interleave(struct bb_process *process, const struct bb_frames *frames,
                              bool *is_whole);
