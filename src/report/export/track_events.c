/* The fields' numbers are those of protos/perfetto/trace/perfetto_trace.proto. */

#include "report/export/track_events.h"

#include <string.h>

// clang-format off
enum {
    TRACE_PACKET = 1,
    PACKET_TIME = 8, PACKET_SEQUENCE = 10, PACKET_EVENT = 11, PACKET_INTERNED = 12,
    PACKET_FLAGS = 13, PACKET_TRACK = 60,
    TRACK_ID = 1, TRACK_NAME = 2, TRACK_PROCESS = 3, TRACK_THREAD = 4, TRACK_PARENT = 5,
    TRACK_COUNTER = 8,
    PROCESS_PID = 1, PROCESS_NAME = 6,
    THREAD_PID = 1, THREAD_TID = 2, THREAD_NAME = 5,
    COUNTER_UNIT = 3, COUNTER_UNIT_NAME = 6,
    EVENT_CATEGORY = 3, EVENT_ARGUMENT = 4, EVENT_TYPE = 9, EVENT_NAME_ID = 10, EVENT_TRACK = 11,
    EVENT_NAME = 23, EVENT_PLACE = 34, EVENT_VALUE = 44, EVENT_FLOW = 47,
    ARGUMENT_KEY = 1, ARGUMENT_NUMBER = 4, ARGUMENT_TEXT = 6,
    INTERNED_CATEGORY = 1, INTERNED_NAME = 2, INTERNED_KEY = 3, INTERNED_PLACE = 4,
    ENTRY_ID = 1, ENTRY_TEXT = 2,
    PLACE_FILE = 2, PLACE_FUNCTION = 3, PLACE_LINE = 4,
};
// clang-format on

enum event_type { SLICE_BEGIN = 1, SLICE_END, INSTANT, COUNTER };
enum packet_flag { STATE_CLEARED = 1, NEEDS_STATE };

#define UNIT_BYTES 3
#define SEQUENCE 1
#define CHUNK_BYTES 65536

/* Only so many lanes are searched, so that a file whose events are in no order takes no longer. */
#define LANES_SEARCHED 256

struct known {
    struct known_key {
        int64_t field; /* Of InternedData. */
        int64_t parts[3];
    } key;
};

static void begin_packet(struct bb_tracks *tracks)
{
    tracks->packet_start = bb_proto_begin(&tracks->bytes, TRACE_PACKET);
    bb_proto_integer(&tracks->bytes, PACKET_SEQUENCE, SEQUENCE);
}

static void drain(struct bb_tracks *tracks)
{
    fwrite(tracks->bytes.items, 1, tracks->bytes.count, tracks->out);
    tracks->bytes.count = 0;
}

static void end_packet(struct bb_tracks *tracks)
{
    bb_proto_end(&tracks->bytes, tracks->packet_start);
    if (tracks->bytes.count > CHUNK_BYTES)
        drain(tracks);
}

struct bb_tracks bb_tracks_open(FILE *out, const struct bb_profile *profile)
{
    struct bb_tracks tracks = { .out = out, .profile = profile, .known = BB_MAP_OF(struct known) };
    begin_packet(&tracks);
    bb_proto_integer(&tracks.bytes, PACKET_FLAGS, STATE_CLEARED);
    end_packet(&tracks);
    return tracks;
}

void bb_tracks_close(struct bb_tracks *tracks)
{
    drain(tracks);
    bb_vec_free(&tracks->bytes);
    bb_vec_free(&tracks->interned);
    bb_map_free(&tracks->known);
}

static size_t begin_track(struct bb_tracks *tracks, bb_track_uuid parent, const char *name)
{
    begin_packet(tracks);
    size_t start = bb_proto_begin(&tracks->bytes, PACKET_TRACK);
    bb_proto_integer(&tracks->bytes, TRACK_ID, ++tracks->last);
    if (parent)
        bb_proto_integer(&tracks->bytes, TRACK_PARENT, parent);
    if (name)
        bb_proto_text(&tracks->bytes, TRACK_NAME, name);
    return start;
}

static bb_track_uuid end_track(struct bb_tracks *tracks, size_t start)
{
    bb_proto_end(&tracks->bytes, start);
    end_packet(tracks);
    return tracks->last;
}

bb_track_uuid bb_track_of_process(struct bb_tracks *tracks, int64_t pid, const char *name)
{
    size_t track = begin_track(tracks, 0, NULL);
    size_t process = bb_proto_begin(&tracks->bytes, TRACK_PROCESS);
    bb_proto_integer(&tracks->bytes, PROCESS_PID, pid);
    bb_proto_text(&tracks->bytes, PROCESS_NAME, name);
    bb_proto_end(&tracks->bytes, process);
    return end_track(tracks, track);
}

bb_track_uuid bb_track_of_thread(struct bb_tracks *tracks, int64_t pid, int64_t tid,
                                 const char *name)
{
    size_t track = begin_track(tracks, 0, NULL);
    size_t thread = bb_proto_begin(&tracks->bytes, TRACK_THREAD);
    bb_proto_integer(&tracks->bytes, THREAD_PID, pid);
    bb_proto_integer(&tracks->bytes, THREAD_TID, tid);
    bb_proto_text(&tracks->bytes, THREAD_NAME, name);
    bb_proto_end(&tracks->bytes, thread);
    return end_track(tracks, track);
}

bb_track_uuid bb_track_named(struct bb_tracks *tracks, bb_track_uuid parent, const char *name)
{
    return end_track(tracks, begin_track(tracks, parent, name));
}

bb_track_uuid bb_track_of_counter(struct bb_tracks *tracks, bb_track_uuid parent, const char *name,
                                  const char *unit)
{
    size_t track = begin_track(tracks, parent, name);
    size_t counter = bb_proto_begin(&tracks->bytes, TRACK_COUNTER);
    if (strcmp(unit, "bytes") == 0)
        bb_proto_integer(&tracks->bytes, COUNTER_UNIT, UNIT_BYTES);
    else if (*unit)
        bb_proto_text(&tracks->bytes, COUNTER_UNIT_NAME, unit);
    bb_proto_end(&tracks->bytes, counter);
    return end_track(tracks, track);
}

static void begin_event(struct bb_tracks *tracks, bb_track_uuid track, int64_t time_ns,
                        enum event_type type)
{
    begin_packet(tracks);
    bb_proto_integer(&tracks->bytes, PACKET_TIME, BB_MAX(time_ns, 0));
    if (type == SLICE_BEGIN || type == INSTANT)
        bb_proto_integer(&tracks->bytes, PACKET_FLAGS, NEEDS_STATE);
    tracks->event_start = bb_proto_begin(&tracks->bytes, PACKET_EVENT);
    bb_proto_integer(&tracks->bytes, EVENT_TYPE, type);
    bb_proto_integer(&tracks->bytes, EVENT_TRACK, track);
}

void bb_event_finish(struct bb_tracks *tracks)
{
    bb_proto_end(&tracks->bytes, tracks->event_start);
    if (tracks->interned.count) {
        size_t start = bb_proto_begin(&tracks->bytes, PACKET_INTERNED);
        bb_each(byte, &tracks->interned)
            bb_vec_push(&tracks->bytes, *byte);
        bb_proto_end(&tracks->bytes, start);
        tracks->interned.count = 0;
    }
    end_packet(tracks);
}

void bb_track_end_slice(struct bb_tracks *tracks, bb_track_uuid track, int64_t time_ns)
{
    begin_event(tracks, track, time_ns, SLICE_END);
    bb_event_finish(tracks);
}

void bb_track_count(struct bb_tracks *tracks, bb_track_uuid track, int64_t time_ns, double value)
{
    begin_event(tracks, track, time_ns, COUNTER);
    bb_proto_double(&tracks->bytes, EVENT_VALUE, value);
    bb_event_finish(tracks);
}

void bb_event_slice(struct bb_tracks *tracks, bb_track_uuid track, int64_t time_ns)
{
    begin_event(tracks, track, time_ns, SLICE_BEGIN);
}

void bb_event_instant(struct bb_tracks *tracks, bb_track_uuid track, int64_t time_ns)
{
    begin_event(tracks, track, time_ns, INSTANT);
}

/* Writes the key's id in `field`. If it is new, begins its entry and returns the start, else 0. */
static size_t refer(struct bb_tracks *tracks, int field, struct known_key key)
{
    bool is_new;
    void *known = bb_map_put(&tracks->known, &key, &is_new);
    int64_t id = bb_map_index(&tracks->known, known) + 1;
    bb_proto_integer(&tracks->bytes, field, id);
    if (!is_new)
        return 0;
    size_t start = bb_proto_begin(&tracks->interned, (int)key.field);
    bb_proto_integer(&tracks->interned, ENTRY_ID, id);
    return start;
}

static void refer_to_text(struct bb_tracks *tracks, int field, int interned_field, const char *kept)
{
    size_t entry = refer(tracks, field, (struct known_key){ interned_field, { (intptr_t)kept } });
    if (!entry)
        return;
    bb_proto_text(&tracks->interned, ENTRY_TEXT, kept);
    bb_proto_end(&tracks->interned, entry);
}

void bb_event_name(struct bb_tracks *tracks, const char *kept_category, const char *kept_name)
{
    refer_to_text(tracks, EVENT_CATEGORY, INTERNED_CATEGORY, kept_category);
    refer_to_text(tracks, EVENT_NAME_ID, INTERNED_NAME, kept_name);
}

void bb_event_own_name(struct bb_tracks *tracks, const char *kept_category, const char *name)
{
    refer_to_text(tracks, EVENT_CATEGORY, INTERNED_CATEGORY, kept_category);
    bb_proto_text(&tracks->bytes, EVENT_NAME, name);
}

static size_t begin_argument(struct bb_tracks *tracks, const char *kept_key)
{
    size_t start = bb_proto_begin(&tracks->bytes, EVENT_ARGUMENT);
    refer_to_text(tracks, ARGUMENT_KEY, INTERNED_KEY, kept_key);
    return start;
}

void bb_event_number(struct bb_tracks *tracks, const char *kept_key, int64_t value)
{
    size_t argument = begin_argument(tracks, kept_key);
    bb_proto_integer(&tracks->bytes, ARGUMENT_NUMBER, value);
    bb_proto_end(&tracks->bytes, argument);
}

void bb_event_text(struct bb_tracks *tracks, const char *kept_key, const char *text)
{
    size_t argument = begin_argument(tracks, kept_key);
    bb_proto_text(&tracks->bytes, ARGUMENT_TEXT, text);
    bb_proto_end(&tracks->bytes, argument);
}

void bb_event_place(struct bb_tracks *tracks, bb_id function, bb_id file, int64_t line)
{
    struct known_key key = { INTERNED_PLACE, { function, file, line } };
    size_t entry = file ? refer(tracks, EVENT_PLACE, key) : 0;
    if (!entry)
        return;
    const struct bb_profile *profile = tracks->profile;
    bb_proto_text(&tracks->interned, PLACE_FILE, profile->files.items[file].path);
    bb_proto_text(&tracks->interned, PLACE_FUNCTION, profile->functions.items[function].name);
    bb_proto_integer(&tracks->interned, PLACE_LINE, BB_MIN(line, INT32_MAX));
    bb_proto_end(&tracks->interned, entry);
}

/* Neither end is marked as the last, since the trace processor would then drop the arrow of work
 * that a skewed clock puts before its launch. */
void bb_event_flow(struct bb_tracks *tracks, uint64_t id)
{
    bb_proto_fixed64(&tracks->bytes, EVENT_FLOW, id);
}

struct bb_track_lane *bb_track_lanes_take(bb_track_lanes *lanes, int64_t start_ns, int64_t end_ns)
{
    size_t at = 0;
    while (at < lanes->count && lanes->items[at].end_ns > start_ns)
        at = at + 1 == LANES_SEARCHED ? BB_MAX(at + 1, lanes->count - 1) : at + 1;
    if (at == lanes->count)
        bb_vec_push(lanes, (struct bb_track_lane){ 0 });
    lanes->items[at].end_ns = end_ns;
    return &lanes->items[at];
}
