#include "import/player.h"

#include "base/path.h"
#include "import/host.h"
#include "import/readings.h"

/* Each advance of the reducer goes over all that it holds, so it waits for both of these. */
#define EVENTS_PER_ADVANCE 65536
#define TIME_PER_ADVANCE (50 * BB_MS)

/* A process's first thread is its main one, unless another is this many times as active. */
#define FIRST_THREAD_WEIGHT 8

struct player {
    struct bb_trace *trace;
    struct bb_catalog *catalog;
    struct bb_reducer *reducer;
    struct bb_host *host;
    struct bb_counters counters;
    struct bb_readings readings;
    uint64_t played, next_advance;
    int64_t advanced;
    void (*report_progress)(void *context, double share);
    void *context;
};

static const char *text_or_null(const char *text)
{
    return *text ? text : NULL;
}

static void store_recording(const struct bb_trace *trace)
{
    int64_t started_at;
    if (trace->origin == BB_UNKNOWN ||
        __builtin_add_overflow(trace->origin, trace->first, &started_at))
        started_at = BB_UNKNOWN;
    bb_writer_put(bb_trace_writer(trace), BB_ROW_RECORDING, BB_TEXT(trace->source),
                  BB_TEXT(bb_path_name(trace->path)), BB_TEXT(trace->host), BB_NUMBER(BB_UNKNOWN),
                  BB_NUMBER(BB_UNKNOWN), BB_NUMBER(started_at));
}

/* How likely the thread is to be the one that drives its process. */
static uint64_t claim_to_main(const struct bb_trace_thread *thread, int64_t pid)
{
    bool is_first = thread->key.tid == (pid ? pid : thread->key.pid) && thread->key.tid != 0;
    bool only_goes_backward = thread->backward_operators && !is_first;
    uint64_t activity = only_goes_backward ? 0 : thread->activity;
    return (uint64_t)thread->has_steps << 62 |
           (activity + 1) * (is_first ? FIRST_THREAD_WEIGHT : 1);
}

/* Makes one up if the process has only device work. */
static uint32_t find_main_thread(struct bb_trace *trace, const struct bb_trace_process *process)
{
    const struct bb_trace_thread *main = NULL;
    uint32_t index = bb_map_index(&trace->processes, process);
    bb_map_each(const struct bb_trace_thread, thread, &trace->threads)
        if (thread->process == index && thread->spans &&
            (!main || claim_to_main(thread, process->pid) > claim_to_main(main, process->pid)))
            main = thread;
    if (!main) {
        bb_writer_note(bb_trace_writer(trace), "The trace holds none of the host's events, so it "
                                               "cannot tell what the host was doing.");
        main = bb_trace_thread(trace, process->key, process->key, process->pid);
    }
    return bb_map_index(&trace->threads, main);
}

static void add_thread(struct player *player, uint32_t process, uint32_t index, uint32_t main)
{
    const struct bb_trace *trace = player->trace;
    const struct bb_trace_thread *thread = bb_map_at(&trace->threads, index);
    struct bb_track *track = bb_reducer_add_thread(player->reducer, process, index == main);
    bb_host_add_thread(player->host, index, track, main);
    /* Where Kineto knows no tid, it gives the low half of a pthread_t, which may be negative. */
    bb_writer_put(player->catalog->writer, BB_ROW_THREAD, BB_NUMBER(bb_track_id(track)),
                  BB_NUMBER(process), BB_NUMBER((uint32_t)thread->key.tid), BB_TEXT(thread->name),
                  BB_NUMBER(index == main ? 0 : thread->first - trace->first),
                  BB_NUMBER((index == main ? trace->last : thread->last) - trace->first));
}

/* A process that did anything. */
struct member {
    struct bb_trace_process *process;
    uint64_t spans;
    bool has_work;
    uint32_t main;
};

typedef BB_VEC(struct member) member_list;

static int busiest_first(const void *a, const void *b)
{
    const struct member *left = a, *right = b;
    if (left->process->work_ns != right->process->work_ns)
        return BB_COMPARE(right->process->work_ns, left->process->work_ns);
    return left->spans != right->spans ? BB_COMPARE(right->spans, left->spans)
                                       : BB_COMPARE(left->process->key, right->process->key);
}

/* The root comes first. There is one even if the trace has only memory events. */
static member_list list_members(struct bb_trace *trace)
{
    member_list members = { 0 };
    bb_vec_reserve(&members, trace->processes.count);
    bb_map_each(struct bb_trace_process, process, &trace->processes)
        bb_vec_push(&members, (struct member){ .process = process });
    bb_map_each(const struct bb_trace_thread, thread, &trace->threads)
        members.items[thread->process].spans += thread->spans;
    bb_map_each(const struct bb_trace_stream, stream, &trace->streams)
        members.items[stream->key.process].has_work |= stream->has_work;
    bb_vec_sort(&members, busiest_first);
    bb_vec_keep(member, &members, member == members.items || member->spans || member->has_work);
    bb_each(member, &members)
        member->main = find_main_thread(trace, member->process);
    return members;
}

static void add_process(struct player *player, const struct member *member)
{
    const struct bb_trace *trace = player->trace;
    struct bb_trace_process *process = member->process;
    const struct bb_trace_thread *main = bb_map_at(&trace->threads, member->main);
    process->id = bb_reducer_add_process(player->reducer, 0);
    bb_writer_put(player->catalog->writer, BB_ROW_PROCESS, BB_NUMBER(process->id), BB_NUMBER(0),
                  BB_NUMBER((uint32_t)(process->pid ? process->pid : main->key.pid)),
                  BB_NUMBER(trace->rank),
                  BB_TEXT(*process->name ? process->name : bb_path_name(trace->path)),
                  BB_TEXT(NULL), BB_NUMBER(0), BB_NUMBER(trace->last - trace->first));
    add_thread(player, process->id, member->main, member->main);
    bb_map_each(const struct bb_trace_thread, thread, &trace->threads)
        if (thread != main && thread->process == main->process && thread->spans)
            add_thread(player, process->id, bb_map_index(&trace->threads, thread), member->main);
}

static int by_device_and_number(const void *a, const void *b)
{
    const struct bb_trace_stream_key *left = &(*(struct bb_trace_stream *const *)a)->key;
    const struct bb_trace_stream_key *right = &(*(struct bb_trace_stream *const *)b)->key;
    return left->device != right->device   ? BB_COMPARE(left->device, right->device)
           : left->number != right->number ? BB_COMPARE(left->number, right->number)
                                           : BB_COMPARE(left->process, right->process);
}

static uint32_t add_device(struct player *player, uint32_t number, uint32_t process)
{
    struct bb_trace_device *device = bb_trace_device(player->trace, number);
    if (!device->row.id) {
        device->row.id = bb_catalog_next_id(player->catalog, BB_SERIES_DEVICE);
        struct bb_device row = device->row;
        row.process = process;
        row.number = number;
        row.name = text_or_null(device->name);
        row.uuid = text_or_null(device->uuid);
        bb_catalog_store_device(player->catalog, &row);
    }
    return device->row.id;
}

/* Only those on which work ran, and with them their devices. */
static void add_streams(struct player *player)
{
    BB_VEC(struct bb_trace_stream *) used = { 0 };
    bb_map_each(struct bb_trace_stream, stream, &player->trace->streams)
        if (stream->has_work)
            bb_vec_push(&used, stream);
    bb_vec_sort(&used, by_device_and_number);
    bb_each(each, &used) {
        struct bb_trace_stream *stream = *each;
        const struct bb_trace_process *process =
            bb_map_at(&player->trace->processes, stream->key.process);
        stream->row.id = bb_catalog_next_id(player->catalog, BB_SERIES_STREAM);
        stream->row.device = add_device(player, stream->key.device, process->id);
        stream->row.process = process->id;
        stream->row.number = stream->key.number;
        bb_catalog_store_stream(player->catalog, &stream->row);
    }
    /* Counters name no device, and the roofline needs one's attributes. */
    const struct bb_trace *trace = player->trace;
    if (used.count == 0 && trace->counters.count && trace->devices.count && trace->processes.count)
        add_device(player, ((struct bb_trace_device *)bb_map_at(&trace->devices, 0))->key,
                   ((struct bb_trace_process *)bb_map_at(&trace->processes, 0))->id);
    bb_vec_free(&used);
}

static void begin(struct player *player)
{
    struct bb_trace *trace = player->trace;
    store_recording(trace);
    player->reducer = bb_reducer_create(player->catalog);
    bb_counters_init(&player->counters, trace, player->reducer);
    member_list members = list_members(trace);
    player->host = bb_host_create(trace, player->reducer, &player->counters);
    bb_each(member, &members)
        add_process(player, member);
    if (trace->rank != BB_UNKNOWN && trace->world_size)
        bb_writer_put(player->catalog->writer, BB_ROW_RANK, BB_NUMBER(members.items[0].process->id),
                      BB_NUMBER(trace->world_size), BB_TEXT(NULL), BB_TEXT(NULL));
    add_streams(player);
    bb_readings_init(&player->readings, trace, members.items[0].process->id);

    const struct bb_trace_thread *main = bb_map_at(&trace->threads, members.items[0].main);
    if (main->has_steps && main->steps_start < main->steps_end)
        bb_reducer_limit_wall(player->reducer, main->steps_start - trace->first,
                              main->steps_end - trace->first);
    else
        bb_reducer_limit_wall(player->reducer, 0, trace->last - trace->first);
    bb_vec_free(&members);
}

static void play_work(const struct player *player, const struct bb_event *event)
{
    const struct bb_trace_stream *stream = bb_map_at(&player->trace->streams, event->place);
    const struct bb_term *term = bb_glossary_at(player->trace->glossary, event->term);
    bb_reducer_add_work(player->reducer, (struct bb_work){ .start = event->start,
                                                           .end = event->end,
                                                           .bytes = event->work.bytes,
                                                           .process = stream->row.process,
                                                           .correlation = event->correlation,
                                                           .device = stream->row.device,
                                                           .stream = stream->row.id,
                                                           .operation = term->operation,
                                                           .geometry = event->work.geometry,
                                                           .kind = term->work_kind,
                                                           .stream_kind = stream->row.kind,
                                                           .source = term->source,
                                                           .destination = term->destination });
}

static void play_link(const struct player *player, const struct bb_event *event)
{
    const struct bb_trace_stream *stream = bb_map_at(&player->trace->streams, event->place);
    const struct bb_trace_process *process =
        bb_map_at(&player->trace->processes, stream->key.process);
    if (stream->row.id || event->link.kind == BB_LINK_EVENT_SYNC)
        bb_reducer_add_link(player->reducer,
                            (struct bb_link){ process->id, event->correlation, event->link.kind,
                                              stream->row.id, event->link.event });
}

/* Committing is how a full disk shows before the end. */
static bool advance(struct player *player, int64_t time, struct bb_error *err)
{
    bb_host_reach(player->host, time);
    bb_reducer_advance(player->reducer, time);
    player->advanced = time;
    player->next_advance = player->played + EVENTS_PER_ADVANCE;
    player->report_progress(player->context,
                            (double)player->played / (double)player->trace->event_count);
    return bb_writer_commit(player->catalog->writer, err);
}

static bool play_event(void *context, struct bb_event *event, struct bb_error *err)
{
    struct player *player = context;
    if (event->kind == BB_EVENT_LINK) {
        play_link(player, event);
        return true;
    }
    event->start -= player->trace->first;
    event->end -= player->trace->first;
    if (++player->played >= player->next_advance &&
        event->start - player->advanced >= TIME_PER_ADVANCE && !advance(player, event->start, err))
        return false;
    if (event->kind == BB_EVENT_WORK)
        play_work(player, event);
    else if (event->kind == BB_EVENT_MEMORY)
        bb_readings_add(&player->readings, event);
    else
        return bb_host_enter(player->host, event, err);
    return true;
}

static void finish(struct player *player)
{
    const struct bb_trace *trace = player->trace;
    bb_host_reach(player->host, trace->last - trace->first);
    bb_counters_finish(&player->counters);
    bb_reducer_finish(player->reducer, trace->last - trace->first);
    bb_writer_put_all(player->catalog->writer, BB_ROW_COMPLETE, !trace->is_cut_short);
    if (trace->kernel_launches && !trace->work_count)
        bb_writer_note(player->catalog->writer, "The trace has launches but no kernel times%s.",
                       trace->counters.count ? ", since it recorded their counters instead" : "");
}

bool bb_trace_play(struct bb_trace *trace, int64_t max_size,
                   void (*report_progress)(void *context, double share), void *context,
                   struct bb_error *err)
{
    struct player player = { .trace = trace,
                             .catalog = trace->glossary->catalog,
                             .next_advance = EVENTS_PER_ADVANCE,
                             .report_progress = report_progress,
                             .context = context };
    begin(&player);
    bb_reducer_limit_size(player.reducer, max_size);
    bool is_played = bb_spool_play(trace->spool, trace->batch, play_event, &player, err);
    if (is_played)
        finish(&player);
    bb_readings_finish(&player.readings);
    bb_host_destroy(player.host);
    bb_reducer_destroy(player.reducer);
    return is_played;
}
