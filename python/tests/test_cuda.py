"""`transport: cuda` on the test driver. Each test's reader runs in a process of its own."""

import asyncio
import copy
import os
import signal
import subprocess
import sys
import threading
import types
from ctypes import byref, c_size_t, c_uint64, c_void_p
from json import dumps, loads
from pathlib import Path

import numpy as np
import pytest
import streamd_client as streamd
from conftest import ON_TEST_DRIVER, STREAMD_CUDA, enlarged, eventually
from gpu import Consumed, command_of, counts, cuda, in_reader, is_locked, lock_of, made, new_stream
from streamd_client import _driver
from streamd_client._connection import parse_reference
from streamd_client._outputs import encode_outputs
from test_delivery import counted
from videos import configure, film

ON_GPU = {"device": "cuda"}


@pytest.fixture
def camera(daemon):
    def start(*stages):
        return daemon(
            rate=200,
            more=ON_GPU | {"shm": {"folder": ".", "slots": 16}},
            transport="cuda",
            pipeline=enlarged(32, *stages),
        )

    return start


def frames_of(url):
    return streamd.subscribe("frames.s", url=url, timeout=60)


def value_of(frame):
    return frame.samples[0].index % 256


def take_capsules(url):
    frames = frames_of(url)
    for options in [{}, {"stream": 1, "max_version": (1, 0), "dl_device": (2, 0), "copy": False}] * 3:
        frame = next(frames)
        tensor = Consumed(frame.image, **options)
        assert frame.image.__dlpack_device__() == tensor.device == (2, 0)
        assert tensor.shape == frame.image.shape == (1, 32, 32, 3) and tensor.strides in (0, (3072, 96, 3, 1))
        assert tensor.dtype == (4, 16, 1) and frame.image.is_bfloat16
        assert tensor.name == b"dltensor" or (options and (tensor.major, tensor.flags) == (1, 1))
        tensor.delete()
    assert (counts()["bytes_to_host"], counts()["handles_opened"]) == (0, 1)
    assert not made("cuCtxGetCurrent")

    image, wanted = frame.image, np.full((1, 32, 32, 3), value_of(frame), np.float32)
    for downloaded in np.asarray(image), copy.deepcopy(image), np.from_dlpack(image, device="cpu"), image[..., :]:
        np.testing.assert_array_equal(downloaded, wanted, strict=True)
    assert Consumed(image[0][-2:]).address == tensor.address + 30 * 96 * 2
    copied = Consumed(image, copy=True, max_version=(1, 0))
    assert copied.address != tensor.address and copied.flags == 2
    assert copied.download().tobytes() == tensor.download().tobytes() == wanted.view("<u2")[..., 1::2].tobytes()
    for options in {"dl_device": (2, 1)}, {"dl_device": (1, 0), "copy": False}:
        with pytest.raises(BufferError):
            image.__dlpack__(**options)


def test_a_capsule_describes_the_slot_and_nothing_is_downloaded(camera, tmp_path):
    url = camera({"to_dtype": "bfloat16"}).url
    assert in_reader(take_capsules, url, STREAMD_TEST_DRIVER_COUNTS=str(tmp_path / "counts")) == ""


def queue_work_and_let_go(url, manner):
    """The work is on a stream that the capsule's maker has not been told of."""
    may_run = threading.Event()
    wait = _driver.Gpu.wait
    _driver.Gpu.wait = (lambda _: None) if manner == "early" else lambda gpu: may_run.wait() and wait(gpu)
    frames, stream = frames_of(url), new_stream()
    frame = next(frames)
    tensor, value = Consumed(frame.image, stream=1), value_of(frame)
    is_held, offset = lock_of(frame.image), frame.image._memory.reference["offset"]
    values = tensor.queue_download(stream)
    del frame
    tensor.delete()
    if manner == "early":
        for frame in frames:
            is_shared = isinstance(frame.image, streamd.DeviceArray)
            if is_shared and frame.image._memory.reference["offset"] == offset and value_of(frame) != value:
                break
        cuda("cuStreamSynchronize", stream)
    last = next(frames).seq + 30
    while next(frames).seq < last:
        assert is_held()
    frames.close()
    may_run.set()
    eventually(lambda: not is_held())
    assert (values == value).all()


def test_queued_work_holds_the_slot_until_it_is_done(camera):
    url = camera().url
    in_reader(queue_work_and_let_go, url, "right")
    assert "while work on it was queued" in in_reader(queue_work_and_let_go, url, "early", exit_code=70)


def drop_capsules(url):
    frames = frames_of(url)

    def on_a_thread(image):
        tensor = Consumed(image)
        return lambda: threading.Thread(target=tensor.delete).start()

    def unconsumed(image):
        return [image.__dlpack__()].clear

    def under_an_exception(image):
        capsules = [image.__dlpack__(max_version=(1, 0))]
        return lambda: pytest.raises(ZeroDivisionError, lambda: (capsules.pop(), 1 / 0))

    for keep in on_a_thread, unconsumed, under_an_exception:
        image = next(frames).image
        drop, is_held = keep(image), lock_of(image)
        del image
        next(frames)
        assert is_held()
        drop()
        eventually(lambda: not is_held())  # noqa: B023
    sys.kept_until_exit = next(frames).image.__dlpack__()


def test_a_capsule_may_end_anywhere(camera):
    assert in_reader(drop_capsules, camera().url) == ""


def capture_graphs(url):
    stream = new_stream()

    class CUDAGraph:
        def capture_begin(self, stream=stream):
            cuda("cuStreamBeginCapture_v2", stream, 0)

        def capture_end(self, stream=stream):
            cuda("cuStreamEndCapture", stream, byref(c_void_p()))

    begin, end, frames, blocking = CUDAGraph.capture_begin, CUDAGraph.capture_end, frames_of(url), new_stream(0)
    sys.modules["torch.cuda.graphs"] = types.SimpleNamespace(CUDAGraph=CUDAGraph)
    graph, declared = CUDAGraph(), streamd.capturing()
    for start, finish in [
        (lambda: graph.capture_begin(), lambda: graph.capture_end()),
        (lambda: (declared.__enter__(), begin(None)), lambda: (end(None), declared.__exit__(None, None, None))),
        (lambda: begin(None, blocking), lambda: end(None, blocking)),
    ]:
        image = next(frames).image
        is_held = lock_of(image)
        Consumed(image).delete()
        start()
        np.asarray(image)
        del image
        next(frames), next(frames), next(frames)
        assert is_held()
        finish()
        eventually(lambda: not is_held())  # noqa: B023


def test_a_graphs_capture_goes_on_and_the_slot_waits_for_it(camera):
    in_reader(capture_graphs, camera().url)


def fork_and_wait(url):
    frame = next(frames_of(url))
    if os.fork() == 0:
        with pytest.raises(RuntimeError, match="after a fork"):
            np.asarray(frame.image)
        assert isinstance(next(frames_of(url)).image, np.ndarray)
        print(dumps(frame.image._memory.reference), flush=True)
    sys.stdin.read()
    os._exit(0)


def test_a_dead_reader_holds_nothing_though_its_child_lives(camera):
    command, pipe = command_of(fork_and_wait, camera().url), subprocess.PIPE
    with subprocess.Popen(command, env=ON_TEST_DRIVER, stdin=pipe, stdout=pipe, text=True) as reader:
        place = loads(reader.stdout.readline())
        assert is_locked(place["path"], 1, 1) and is_locked(place["path"], place["offset"], 1)
        reader.kill()
        eventually(lambda: not is_locked(place["path"], 1, 1) and not is_locked(place["path"], place["offset"], 1))


def outlive_the_daemon(url, pid, number):
    async def read():
        async with streamd.aio.subscribe("frames.s", url=url, timeout=60) as frames:
            frame = await anext(frames)
            tensor = Consumed(frame.image)
            assert (tensor.download() == value_of(frame)).all()
            tensor.delete()

    asyncio.run(read())
    os.kill(pid, number)
    eventually(lambda: counts().get("handles_closed") == 1)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_handle_is_closed_when_its_daemon_ends(camera, tmp_path, number):
    running = camera()
    running.exit_code = 0 if number == signal.SIGTERM else -number
    variables = {"STREAMD_TEST_DRIVER_COUNTS": str(tmp_path / "counts")}
    in_reader(outlive_the_daemon, running.url, running.process.pid, number, **variables)
    running.process.wait()


def read_after_the_end(url):
    frames = streamd.subscribe("frames.s", url=url, timeout=60, until_end=True)
    print(flush=True)
    kept = [next(frames) for _ in range(4)]
    sys.stdin.read()
    assert counts()["handles_opened"] == counts()["handles_closed"] == 1
    kept += frames
    assert [value_of(frame) for frame in kept] == list(range(6))
    assert all((Consumed(frame.image).download() == value_of(frame)).all() for frame in kept)


def test_a_slow_loop_has_the_last_frames_of_a_file_after_its_daemon_has_ended(daemon, tmp_path):
    url = daemon(rate=1, more={"nats": {"listen": "127.0.0.1:0", "prefix": "other"}}).url
    environment, pipe = ON_TEST_DRIVER | {"STREAMD_TEST_DRIVER_COUNTS": str(tmp_path / "counts")}, subprocess.PIPE
    with subprocess.Popen(command_of(read_after_the_end, url), env=environment, stdin=pipe, stdout=pipe) as reader:
        reader.stdout.readline()
        more = ON_GPU | {"nats": {"url": url}, "shm": {"folder": ".", "slots": 16}}
        playing = daemon(more=more, source=counted(6), pace=False, transport="cuda", pipeline=enlarged(32))
        assert playing.process.wait(60) == 0
    assert reader.returncode == 0 and "still holds" not in playing.log.read_text()


def overwrite_frames(url):
    frames, stream, overwritten = frames_of(url), new_stream(), set()
    for frame in frames:
        if not isinstance(frame.image, streamd.DeviceArray):
            continue
        tensor = Consumed(frame.image)
        assert (np.asarray(frame.image)[0, [0, -1]] == 114).all()
        if tensor.address in overwritten:
            return
        overwritten.add(tensor.address)
        cuda("cuMemsetD8Async", c_uint64(tensor.address), 7, c_size_t(tensor.nbytes), stream)
        tensor.delete()


def test_a_change_in_place_leaves_the_padding_of_the_slots_later_frames(camera):
    in_reader(overwrite_frames, camera({"letterbox": {"width": 32, "height": 64}}).url)


def fetch_frames(url):
    assert "libcuda" not in Path("/proc/self/maps").read_text()
    for _, frame in zip(range(3), frames_of(url), strict=False):
        assert isinstance(frame.image, np.ndarray) and (np.from_dlpack(frame.image) == value_of(frame)).all()


def test_a_reader_without_that_gpu_fetches_and_says_so_once(camera):
    url = camera().url
    for variables in {"STREAMD_TEST_DRIVER_GPU": "1"}, {"CUDA_VISIBLE_DEVICES": ""}:
        assert in_reader(fetch_frames, url, **variables).count("tensors are fetched") == 1


def serve_a_model(url):
    def model(request):
        assert isinstance(request.image, streamd.DeviceArray)
        return {"echo": request.image}

    threading.Thread(target=streamd.serve, args=["models.test", model], kwargs={"url": url}, daemon=True).start()
    found = next(streamd.subscribe("detections.s", url=url, timeout=60))
    assert found["echo"].shape == (1, 32, 32, 3) and (found["echo"] == value_of(found)).all()


def test_a_model_gets_its_request_on_the_gpu(camera):
    in_reader(serve_a_model, camera({"detect": {"subject": "models.test", "timeout": "30s"}}).url)


def has_daemon():
    try:
        return os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT) is None
    except ChildProcessError:
        return False


def keep_an_epoch(on_gpu, on_host):
    def rows(batch):
        return [np.asarray(row).tolist() for row in batch.image]

    with streamd.Dataset("d", config=on_host, binary=STREAMD_CUDA) as data:
        wanted = list(map(rows, data))
    with streamd.Dataset("d", config=on_gpu, binary=STREAMD_CUDA) as data:
        batches = list(data)
    assert len(batches) > 6 and all(isinstance(batch.image[0], streamd.DeviceArray) for batch in batches)
    assert sum(bool(batch.image[0]._memory.claim.ring) for batch in batches) == 6
    assert list(map(rows, batches)) == wanted
    assert has_daemon()
    del batches
    eventually(lambda: not has_daemon())


@pytest.mark.parametrize("keys", [{}, {"ragged": True, "pipeline": [{"random_short_side": {"range": [6, 30]}}]}])
def test_kept_batches_stay_on_the_gpu_and_outlast_the_dataset(tmp_path, keys):
    film(tmp_path)
    keys = {"batch_size": 2, "pipeline": enlarged(8)} | keys
    on_gpu = configure(tmp_path, "gpu.json", ON_GPU, transport="cuda", **keys)
    in_reader(keep_an_epoch, on_gpu, configure(tmp_path, "host.json", ON_GPU, **keys))


def test_a_model_may_return_tensors_that_are_on_a_gpu():
    class OnGpu:
        __dlpack__ = None

        def detach(self):
            return self

        def cpu(self):
            return np.float32([1, 2])

    for outputs, plain in (OnGpu(), np.float32([1, 2])), ({"a": [OnGpu()]}, {"a": np.float32([[1, 2]])}):
        assert b"".join(encode_outputs(outputs)) == b"".join(encode_outputs(plain))


def test_a_malformed_reference_is_refused():
    sound = {"length": 99, "fetch": "_INBOX.a.b", "path": "p", "offset": 8, "generation": 1, "header_length": 16}
    sound |= {"gpu": "GPU-" + "0" * 36, "handle": "ab" * 64, "data_offset": 0}
    assert parse_reference("cuda", dumps(sound).encode()) == sound
    wrong = [{key: value} for key in sound.keys() - {"path"} for value in (None, -1, 1.5, [], "", 1 << 60)]
    wrong += [{"header_length": 7}, {"header_length": 100}, {"handle": "ab" * 63}, {"handle": "zz" * 64}]
    for change in wrong:
        with pytest.raises(streamd.MessageError):
            parse_reference("cuda", dumps(sound | change).encode())
