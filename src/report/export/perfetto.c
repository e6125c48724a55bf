/* The timeline as a Perfetto trace: its processes, steps and checkpoints. */

#include "report/export/perfetto.h"

#include "analysis/wording.h"
#include "report/export/formats.h"
#include "report/labels.h"

#include <inttypes.h>
#include <string.h>

/* Linux has no pid as high. */
#define FIRST_SUBSTITUTE 5000000

struct number {
    int64_t key;
};

struct numbers {
    struct bb_map taken;
    int64_t substitute;
};

/* Perfetto knows a process or a thread by its number alone, which ranks on two hosts can share. It
 * also has only 32 bits for one, and takes 0 for the kernel's idle task. */
static int64_t take_number(struct numbers *numbers, int64_t wanted)
{
    while (wanted <= 0 || wanted > INT32_MAX || bb_map_find(&numbers->taken, &wanted))
        wanted = numbers->substitute++;
    bb_map_put(&numbers->taken, &wanted, NULL);
    return wanted;
}

static void define_processes_and_threads(struct bb_perfetto *perfetto)
{
    const struct bb_profile *profile = perfetto->profile;
    struct numbers numbers = { BB_MAP_OF(struct number), FIRST_SUBSTITUTE };
    BB_AUTO_FREE int64_t *pids = bb_alloc(profile->processes.count, sizeof *pids);
    BB_AUTO_FREE bool *has_main = bb_alloc(profile->processes.count, sizeof *has_main);
    for (bb_id id = 1; id < (bb_id)profile->processes.count; id++) {
        const struct bb_process_row *process = &profile->processes.items[id];
        BB_AUTO_FREE char *name = bb_label_with_rank(profile, id, process->command);
        pids[id] = take_number(&numbers, process->pid);
        perfetto->processes[id] = bb_track_of_process(&perfetto->tracks, pids[id], name);
    }
    for (bb_id id = 1; id < (bb_id)profile->threads.count; id++) {
        const struct bb_thread_row *thread = &profile->threads.items[id];
        bb_id process = thread->process;
        bool is_main = thread->tid == profile->processes.items[process].pid && !has_main[process];
        has_main[process] |= is_main;
        int64_t tid = is_main ? pids[process] : take_number(&numbers, thread->tid);
        BB_AUTO_FREE char *label = bb_label_thread(profile, id);
        const char *name = tid == thread->tid && *thread->name ? thread->name : label;
        perfetto->threads[id] = bb_track_of_thread(&perfetto->tracks, pids[process], tid, name);
    }
    bb_map_free(&numbers.taken);
}

static void define_devices(struct bb_perfetto *perfetto)
{
    const struct bb_profile *profile = perfetto->profile;
    for (size_t id = 1; id < profile->devices.count; id++) {
        const struct bb_device_row *device = &profile->devices.items[id];
        struct bb_phrase name = bb_say("GPU %" PRId64 "%s%s", device->number,
                                       device->name ? ": " : "", device->name ? device->name : "");
        perfetto->devices[id] =
            bb_track_named(&perfetto->tracks, perfetto->processes[device->process], name.text);
    }
}

bb_track_uuid bb_perfetto_side_track(struct bb_perfetto *perfetto, bb_id thread, const char *what)
{
    BB_AUTO_FREE char *label = bb_label_thread(perfetto->profile, thread);
    BB_AUTO_FREE char *name = bb_format("%s of %s", what, label);
    return bb_track_named(&perfetto->tracks, perfetto->threads[thread], name);
}

void bb_perfetto_put_site(struct bb_perfetto *perfetto, bb_id stack)
{
    const struct bb_frame_row *frame =
        &perfetto->profile->frames.items[perfetto->analysis->sites[stack].frame];
    bb_event_place(&perfetto->tracks, frame->function, frame->file, frame->line);
}

static void put_steps(struct bb_perfetto *perfetto)
{
    const struct bb_profile *profile = perfetto->profile;
    struct bb_tracks *tracks = &perfetto->tracks;
    BB_AUTO_FREE bb_track_lanes *lanes = bb_alloc(profile->processes.count, sizeof *lanes);
    const char *title = perfetto->analysis->steps.are_thinned ? "Steps (thinned)" : "Steps";
    bb_each(step, &profile->steps) {
        bb_id process = profile->threads.items[step->thread].process;
        int64_t start_ns =
            step->start_ns + bb_perfetto_shift(perfetto, profile->processes.items[process].run);
        struct bb_track_lane *lane =
            bb_track_lanes_take(&lanes[process], start_ns, start_ns + step->ns);
        if (!lane->track)
            lane->track = bb_track_named(tracks, perfetto->processes[process], title);
        bb_event_slice(tracks, lane->track, start_ns);
        bb_event_own_name(tracks, "step",
                          step->number == BB_UNKNOWN ? "Step"
                                                     : bb_say("Step %" PRId64, step->number).text);
        bb_event_finish(tracks);
        bb_track_end_slice(tracks, lane->track, lane->end_ns);
    }
    for (size_t process = 0; process < profile->processes.count; process++)
        bb_vec_free(&lanes[process]);
}

struct marks {
    struct bb_perfetto *perfetto;
    bb_track_uuid *checkpoints, *gaps; /* By process, and by recording. */
};

static void put_instant(void *context, const void *row)
{
    const struct marks *marks = context;
    const struct bb_instant_row *instant = row;
    struct bb_perfetto *perfetto = marks->perfetto;
    struct bb_tracks *tracks = &perfetto->tracks;
    bb_id process = perfetto->profile->threads.items[instant->thread].process;
    if (!marks->checkpoints[process])
        marks->checkpoints[process] =
            bb_track_named(tracks, perfetto->processes[process], "Checkpoints");
    int64_t shift = bb_perfetto_shift(perfetto, perfetto->profile->processes.items[process].run);
    bb_event_instant(tracks, marks->checkpoints[process], instant->time_ns + shift);
    bool is_message = strcmp(instant->kind, "line_break") == 0 && *instant->text;
    bb_event_own_name(tracks, "checkpoint", is_message ? instant->text : instant->kind);
    bb_event_text(tracks, "text", instant->text);
    bb_perfetto_put_site(perfetto, instant->stack);
    bb_event_finish(tracks);
}

static void put_gap(void *context, const void *row)
{
    const struct marks *marks = context;
    const struct bb_gap_row *gap = row;
    struct bb_tracks *tracks = &marks->perfetto->tracks;
    bb_track_uuid *track = &marks->gaps[gap->run];
    *track = *track ? *track : bb_track_named(tracks, 0, "Without events");
    int64_t shift = bb_perfetto_shift(marks->perfetto, gap->run);
    bb_event_slice(tracks, *track, gap->start_ns + shift);
    bb_event_name(tracks, "gap", "The profile has only totals here");
    bb_event_finish(tracks);
    bb_track_end_slice(tracks, *track, gap->end_ns + shift);
}

static bool put_marks(struct bb_perfetto *perfetto, struct bb_error *err)
{
    const struct bb_profile *profile = perfetto->profile;
    BB_AUTO_FREE bb_track_uuid *checkpoints =
        bb_alloc(profile->processes.count, sizeof(bb_track_uuid));
    BB_AUTO_FREE bb_track_uuid *gaps = bb_alloc(profile->runs.count, sizeof(bb_track_uuid));
    struct marks marks = { perfetto, checkpoints, gaps };
    return bb_details_visit(profile, BB_DETAIL_INSTANTS, put_instant, &marks, err) &&
           bb_details_visit_gaps(profile, put_gap, &marks, err);
}

bool bb_perfetto_write(const struct bb_export *export, struct bb_error *err)
{
    const struct bb_profile *profile = &export->analysis->profile;
    BB_AUTO_FREE bb_track_uuid *processes =
        bb_alloc(profile->processes.count, sizeof(bb_track_uuid));
    BB_AUTO_FREE bb_track_uuid *threads = bb_alloc(profile->threads.count, sizeof(bb_track_uuid));
    BB_AUTO_FREE bb_track_uuid *devices = bb_alloc(profile->devices.count, sizeof(bb_track_uuid));
    struct bb_perfetto perfetto = { .tracks = bb_tracks_open(export->out, profile),
                                    .analysis = export->analysis,
                                    .profile = profile,
                                    .processes = processes,
                                    .threads = threads,
                                    .devices = devices };
    bb_each(run, &profile->runs)
        perfetto.origin_ns = BB_MIN(perfetto.origin_ns, run->offset_ns);
    define_processes_and_threads(&perfetto);
    define_devices(&perfetto);
    put_steps(&perfetto);
    bool is_done = put_marks(&perfetto, err) && bb_perfetto_put_threads(&perfetto, err) &&
                   bb_perfetto_put_gpu(&perfetto, err) && bb_perfetto_put_counters(&perfetto, err);
    bb_tracks_close(&perfetto.tracks);
    return is_done;
}
