/* Streams, and the events that order them. */
#include "driver.h"

#include <stdlib.h>

/* As on real devices, the legacy default stream's id is not 0. */
#define FIRST_STREAM_ID 7

struct CUevent_st {
    unsigned flags;
    _Atomic int64_t time; /* 0 until it is recorded. */
    CUgraph capture;      /* In which it was last recorded, or NULL. */
};

static _Atomic(CUstream) newest;

CUstream sim_stream_create(CUcontext context, CUpti_ActivityStreamFlag flag)
{
    static _Atomic uint32_t next_id = FIRST_STREAM_ID;
    CUstream stream = sim_allocate(sizeof *stream);
    stream->context = context;
    stream->id = next_id++;
    stream->is_blocking = flag != CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING;
    stream->flag = flag;
    while (!atomic_compare_exchange_weak(&newest, &stream->older, stream))
        continue;
    if (sim_tool())
        sim_tool()->on_stream(context->id, stream->id, flag);
    return stream;
}

void sim_tell_of_existing(CUpti_ActivityKind kind)
{
    bool tells_of_devices = kind == CUPTI_ACTIVITY_KIND_DEVICE && !sim_check_started();
    for (int device = 0; tells_of_devices && device < sim_device_count(); device++)
        sim_tool()->on_device(device);
    for (CUstream stream = newest; stream; stream = stream->older) {
        CUcontext context = stream->context;
        if (kind == CUPTI_ACTIVITY_KIND_STREAM)
            sim_tool()->on_stream(context->id, stream->id, stream->flag);
        if (kind == CUPTI_ACTIVITY_KIND_CONTEXT && stream == context->legacy)
            sim_tool()->on_context(context->device, context->id, stream->id);
    }
}

CUstream sim_stream(CUstream handle)
{
    static _Thread_local CUstream own;
    if (!handle || handle == CU_STREAM_LEGACY)
        return sim_context()->legacy;
    if (handle != CU_STREAM_PER_THREAD)
        return handle;
    if (!own || own->context != sim_context())
        own = sim_stream_create(sim_context(), CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT);
    return own;
}

bool sim_stream_id(CUcontext context, CUstream handle, bool is_per_thread, uint32_t *id)
{
    if (!handle && (!context || context != sim_context()))
        return false;
    CUstream stream = sim_stream(!handle && is_per_thread ? CU_STREAM_PER_THREAD : handle);
    *id = stream->id;
    return !context || stream->context == context;
}

bool sim_is_capturing(CUstream stream)
{
    return stream->capture && stream->capture->is_capturing;
}

static CUstream create_stream(unsigned flags)
{
    return sim_stream_create(sim_context(), flags & CU_STREAM_NON_BLOCKING
                                                ? CUPTI_ACTIVITY_STREAM_CREATE_FLAG_NON_BLOCKING
                                                : CUPTI_ACTIVITY_STREAM_CREATE_FLAG_DEFAULT);
}

static CUresult synchronize_stream(CUstream stream)
{
    if (sim_is_capturing(stream))
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    sim_synchronize(sim_stream_idle_at(stream), stream->context->sleeps);
    return CUDA_SUCCESS;
}

static CUresult readiness(int64_t time)
{
    return time <= bb_now() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static CUevent create_event(unsigned flags)
{
    CUevent event = sim_allocate(sizeof *event);
    event->flags = flags;
    return event;
}

static CUresult destroy_event(CUevent event)
{
    free(event);
    return CUDA_SUCCESS;
}

static CUresult record(CUevent event, CUstream stream)
{
    event->capture = sim_is_capturing(stream) ? stream->capture : NULL;
    if (!event->capture)
        event->time = sim_order_after(stream, bb_now());
    return CUDA_SUCCESS;
}

/* Waiting for a captured event draws the stream into the capture. */
static CUresult wait_for(CUstream stream, CUevent event)
{
    if (event->capture)
        stream->capture = event->capture;
    else
        sim_order_after(stream, event->time);
    return CUDA_SUCCESS;
}

static CUresult synchronize_event(CUevent event)
{
    sim_synchronize(event->time, event->flags & CU_EVENT_BLOCKING_SYNC);
    return CUDA_SUCCESS;
}

static CUresult measure(float *milliseconds, CUevent start, CUevent end)
{
    if (!start->time || !end->time || (start->flags | end->flags) & CU_EVENT_DISABLE_TIMING)
        return CUDA_ERROR_INVALID_HANDLE;
    if (readiness(BB_MAX(start->time, end->time)) != CUDA_SUCCESS)
        return CUDA_ERROR_NOT_READY;
    return SIM_ANSWER(milliseconds, (float)(end->time - start->time) / BB_MS);
}

#define OF_HANDLE(is_valid, body) ((is_valid) ? (body) : CUDA_ERROR_INVALID_HANDLE)

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    return SIM_CONTEXT_CALL(cuStreamCreate, SIM_ANSWER(stream, create_stream(flags)), stream,
                            flags);
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    return SIM_CONTEXT_CALL(cuStreamCreateWithPriority, SIM_ANSWER(stream, create_stream(flags)),
                            stream, flags, priority);
}

CUresult cuStreamDestroy_v2(CUstream stream)
{
    return SIM_CALL(cuStreamDestroy_v2, OF_HANDLE(stream, CUDA_SUCCESS), stream);
}

CUresult cuStreamSynchronize(CUstream stream)
{
    return SIM_CONTEXT_CALL(cuStreamSynchronize, synchronize_stream(sim_stream(stream)), stream);
}

/* What a program calls that is compiled for per-thread default streams. */
CUresult cuStreamSynchronize_ptsz(CUstream stream);

CUresult cuStreamSynchronize_ptsz(CUstream stream)
{
    return SIM_CONTEXT_CALL(cuStreamSynchronize_ptsz,
                            synchronize_stream(sim_stream(stream ? stream : CU_STREAM_PER_THREAD)),
                            stream);
}

CUresult cuStreamQuery(CUstream stream)
{
    return SIM_CONTEXT_CALL(cuStreamQuery, readiness(sim_stream_idle_at(sim_stream(stream))),
                            stream);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    return SIM_CONTEXT_CALL(cuStreamWaitEvent,
                            OF_HANDLE(event, wait_for(sim_stream(stream), event)), stream, event,
                            flags);
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    return SIM_CONTEXT_CALL(cuEventCreate, SIM_ANSWER(event, create_event(flags)), event, flags);
}

CUresult cuEventDestroy_v2(CUevent event)
{
    return SIM_CALL(cuEventDestroy_v2, OF_HANDLE(event, destroy_event(event)), event);
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    return SIM_CONTEXT_CALL(cuEventRecord, OF_HANDLE(event, record(event, sim_stream(stream))),
                            event, stream);
}

CUresult cuEventQuery(CUevent event)
{
    return SIM_CALL(cuEventQuery, OF_HANDLE(event, readiness(event->time)), event);
}

CUresult cuEventSynchronize(CUevent event)
{
    return SIM_CALL(cuEventSynchronize, OF_HANDLE(event, synchronize_event(event)), event);
}

CUresult cuEventElapsedTime_v2(float *milliseconds, CUevent start, CUevent end)
{
    return SIM_CALL(cuEventElapsedTime_v2,
                    OF_HANDLE(start && end, measure(milliseconds, start, end)), milliseconds, start,
                    end);
}

/* The name that programs built with CUDA 12 use. */
#undef cuEventElapsedTime
CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end)
    __attribute__((alias("cuEventElapsedTime_v2")));
