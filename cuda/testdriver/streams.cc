// Streams and events. Work runs as late as the rules allow, so a missing wait shows as wrong data.
#include <algorithm>
#include <chrono>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "driver.h"

namespace {

using Clock = std::chrono::steady_clock;

struct Task {
    std::function<void()> work;
    std::vector<std::shared_ptr<Task>> after;
    bool done = false;
    Clock::time_point finished;
    bool polled = false;
};
using TaskRef = std::shared_ptr<Task>;

} // namespace

struct CUstream_st {
    bool blocking; // it takes turns with the NULL stream
    TaskRef last;
};

struct CUevent_st {
    unsigned flags;
    TaskRef recorded;
};

namespace {

CUstream_st null_stream;
std::set<CUstream> streams;
std::set<CUevent> events;

template <typename Handle> Handle known(const std::set<Handle> &handles, Handle handle) {
    if (!handles.count(handle)) driver::violation("a stream or event was used that does not exist");
    return handle;
}

CUstream resolve(CUstream stream) { return !stream || stream == CU_STREAM_LEGACY ? &null_stream : known(streams, stream); }

TaskRef append(CUstream stream, std::function<void()> work, TaskRef also_after = nullptr) {
    stream = resolve(stream);
    if (stream == &null_stream) driver::count("null_stream_calls");
    auto task = std::make_shared<Task>(Task{std::move(work), {stream->last, also_after}, false, {}});
    if (stream->blocking) task->after.push_back(null_stream.last);
    if (stream == &null_stream)
        for (CUstream other : streams)
            if (other->blocking) task->after.push_back(other->last);
    return stream->last = task;
}

std::vector<TaskRef> last_tasks() {
    std::vector<TaskRef> tasks{null_stream.last};
    for (CUstream stream : streams) tasks.push_back(stream->last);
    return tasks;
}

bool pending(const TaskRef &task) { return task && !task->done; }

// Runs the goals and all that they come after, and nothing else, in an order drawn from the seed.
void run(std::vector<TaskRef> goals) {
    for (;;) {
        goals.erase(std::remove_if(goals.begin(), goals.end(), [](const TaskRef &goal) { return !pending(goal); }), goals.end());
        if (goals.empty()) return;
        TaskRef task = goals[driver::random() % goals.size()];
        for (;;) {
            std::shuffle(task->after.begin(), task->after.end(), driver::random);
            auto earlier = std::find_if(task->after.begin(), task->after.end(), pending);
            if (earlier == task->after.end()) break;
            task = TaskRef(*earlier);
        }
        if (task->work && !driver::poisoned()) driver::with_device_memory(task->work);
        *task = {nullptr, {}, true, Clock::now()};
    }
}

// Work is never done when it is first asked about, and always the next time.
CUresult poll(TaskRef task) {
    if (pending(task) && !std::exchange(task->polled, true)) return CUDA_ERROR_NOT_READY;
    return run({task}), driver::poisoned();
}

} // namespace

namespace driver {

void enqueue(CUstream stream, std::function<void()> work) { append(stream, std::move(work)); }

void finish(CUstream stream) { run({append(stream, nullptr)}); }

void finish_all() { run(last_tasks()); }

bool is_blocking(CUstream stream) { return known(streams, stream)->blocking; }

size_t drop_streams_and_events() {
    const size_t count = streams.size() + events.size();
    for (CUstream stream : streams) delete stream;
    for (CUevent event : events) delete event;
    streams.clear(), events.clear(), null_stream = {};
    return count;
}

} // namespace driver

CUresult cuCtxSynchronize() {
    ENTER();
    driver::count("context_syncs");
    return driver::finish_all(), driver::poisoned();
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags) {
    ENTER();
    return streams.insert(*stream = new CUstream_st{!(flags & CU_STREAM_NON_BLOCKING), nullptr}), CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream) {
    ENTER();
    driver::finish(known(streams, stream));
    streams.erase(stream);
    delete stream;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream) {
    ENTER();
    return driver::finish(stream), driver::poisoned();
}

CUresult cuStreamQuery(CUstream stream) {
    ENTER();
    return poll(resolve(stream)->last);
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned) {
    ENTER();
    return append(stream, nullptr, known(events, event)->recorded), CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags) {
    ENTER();
    return events.insert(*event = new CUevent_st{flags, nullptr}), CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event) {
    ENTER();
    events.erase(known(events, event));
    delete event;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream) {
    ENTER();
    return known(events, event)->recorded = append(stream, nullptr), CUDA_SUCCESS;
}

// It came with CUDA 12.5, so cuda.h lacks it.
extern "C" CUresult cuCtxRecordEvent(CUcontext, CUevent event) {
    ENTER();
    return known(events, event)->recorded = std::make_shared<Task>(Task{nullptr, last_tasks(), false, {}}), CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event) {
    ENTER();
    return poll(known(events, event)->recorded);
}

CUresult cuEventSynchronize(CUevent event) {
    ENTER();
    if (!(known(events, event)->flags & CU_EVENT_BLOCKING_SYNC))
        driver::violation("the host waits for an event that makes it spin");
    return run({event->recorded}), driver::poisoned();
}

CUresult cuEventElapsedTime(float *milliseconds, CUevent start, CUevent end) {
    ENTER();
    if ((known(events, start)->flags | known(events, end)->flags) & CU_EVENT_DISABLE_TIMING || !start->recorded ||
        !end->recorded)
        return CUDA_ERROR_INVALID_HANDLE;
    if (pending(start->recorded) || pending(end->recorded)) return CUDA_ERROR_NOT_READY;
    *milliseconds = std::chrono::duration<float, std::milli>(end->recorded->finished - start->recorded->finished).count();
    return CUDA_SUCCESS;
}
