/* Perfetto's TrackEvent packets, written one at a time.
 *
 * Its trace processor sorts packets by time, and keeps the file's order among equal times. An end
 * closes the innermost open slice of its track. A track, name or place must be defined no later in
 * the file than its first use. */
#pragma once

#include "base/map.h"
#include "profile/reader.h"
#include "report/export/protobuf.h"

#include <stdio.h>

/* The trace processor drops a slice that has 255 above it. */
#define BB_TRACK_DEEPEST 250

typedef int64_t bb_track_uuid; /* 0 is none. */

struct bb_tracks {
    FILE *out;
    const struct bb_profile *profile;
    bb_proto bytes, interned;
    size_t packet_start, event_start;
    struct bb_map known; /* What was interned. */
    bb_track_uuid last;
};

/* The caller owns it until bb_tracks_close(), which writes what is left. */
struct bb_tracks bb_tracks_open(FILE *out, const struct bb_profile *profile);
void bb_tracks_close(struct bb_tracks *tracks);

/* Each defines a new track. The parent may be 0. Viewers show those of one parent and name as one.
 */
bb_track_uuid bb_track_of_process(struct bb_tracks *tracks, int64_t pid, const char *name);
bb_track_uuid bb_track_of_thread(struct bb_tracks *tracks, int64_t pid, int64_t tid,
                                 const char *name);
bb_track_uuid bb_track_named(struct bb_tracks *tracks, bb_track_uuid parent, const char *name);
bb_track_uuid bb_track_of_counter(struct bb_tracks *tracks, bb_track_uuid parent, const char *name,
                                  const char *unit);

/* Whole events. Times below 0, which would be dropped, become 0. */
void bb_track_end_slice(struct bb_tracks *tracks, bb_track_uuid track, int64_t time_ns);
void bb_track_count(struct bb_tracks *tracks, bb_track_uuid track, int64_t time_ns, double value);

/* These begin an event, to which the rest add until bb_event_finish(). A text that is called `kept`
 * is known by its address from then on, so it must last and stay the same. */
void bb_event_slice(struct bb_tracks *tracks, bb_track_uuid track, int64_t time_ns);
void bb_event_instant(struct bb_tracks *tracks, bb_track_uuid track, int64_t time_ns);
void bb_event_name(struct bb_tracks *tracks, const char *kept_category, const char *kept_name);
void bb_event_own_name(struct bb_tracks *tracks, const char *kept_category, const char *name);
void bb_event_number(struct bb_tracks *tracks, const char *kept_key, int64_t value);
void bb_event_text(struct bb_tracks *tracks, const char *kept_key, const char *text);
void bb_event_place(struct bb_tracks *tracks, bb_id function, bb_id file, int64_t line);
/* An arrow joins the two slices that have this id, from the earlier to the later. */
void bb_event_flow(struct bb_tracks *tracks, uint64_t id);
void bb_event_finish(struct bb_tracks *tracks);

/* A row whose slices may overlap without nesting, which one track does not allow. A zeroed one is
 * new. The caller frees it with bb_vec_free(). */
struct bb_track_lane {
    bb_track_uuid track;
    int64_t end_ns;
};
typedef BB_VEC(struct bb_track_lane) bb_track_lanes;

/* A lane that is free from `start_ns`, and now taken until `end_ns`. Where its track is still 0,
 * the caller defines one. */
struct bb_track_lane *bb_track_lanes_take(bb_track_lanes *lanes, int64_t start_ns, int64_t end_ns);
