import asyncio
import threading
import time
from types import SimpleNamespace

import numpy as np
import pytest
import streamd_client as streamd
from conftest import assert_whole, enlarged, eventually
from streamd_client import _serve
from streamd_client._connection import Connection
from streamd_client._reply_files import ReplyFile

DETECT = {"detect": {"subject": "models.test", "timeout": "30s", "in_flight": 2}}


def one_box(request):
    """Finds a car in the middle of a 32×32 tensor, with a score that tells the frame's number."""
    assert_whole(request)
    return {"boxes": [[[8, 8, 24, 24]]], "scores": 0.5 + request.image[:, 0, 0, :1] / 512, "classes": [[2]]}


def assert_found(found):
    assert found.boxes.tolist() == [[4, 4, 12, 12]] and found.classes.tolist() == [2]
    assert found.scores.tolist() == [0.5 + found.samples[0].index % 256 / 512]


@pytest.mark.parametrize("transport, encoding", [("inline", "tensors"), ("shm", "json")])
def test_boxes_come_back_in_the_frames_pixels(daemon, serving, transport, encoding):
    nms = {"nms": {"format": "boxes", "names": "coco", "encoding": encoding}}
    url = daemon(transport=transport, pipeline=enlarged(32, DETECT, nms)).url
    with streamd.subscribe("detections.s", url=url, timeout=60) as detections:
        serving("models.test", one_box, url)
        for _, found in zip(range(20), detections, strict=False):
            assert_found(found)
            assert found.names == ["car"]


def test_a_large_reply_is_fetched_and_a_list_is_named_by_place(daemon, serving):
    url = daemon(rate=5, pipeline=[DETECT]).url
    large = np.arange(3 << 20, dtype=np.float32).reshape(1, 3, -1)[:, ::-1]
    with streamd.subscribe("detections.s", url=url, timeout=60) as replies:
        serving("models.test", lambda _: [np.array([True]), large, np.float16(2), np.zeros((1, 0, 4))], url)
        tensors = next(replies).tensors
    assert np.array_equal(tensors["1"], large)
    assert (tensors["0"].tolist(), tensors["2"].shape, tensors["3"].shape) == ([1], (), (1, 0, 4))


def test_an_exception_reaches_the_daemons_log_and_serving_goes_on(daemon, serving):
    running, failures = daemon(pipeline=enlarged(32, DETECT, {"nms": "boxes"})), [ValueError("no\r\nluck")]

    def model(request):
        if failures:
            raise failures.pop()
        return one_box(request)

    with streamd.subscribe("detections.s", url=running.url, timeout=60) as detections:
        serving("models.test", model, running.url)
        assert_found(next(detections))
    running.logged("the detector reports an error: ValueError.*luck")


def test_requests_that_have_timed_out_are_not_worked_on(daemon, serving, monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 0)  # the worker's, which only the model moves
    received, read, expired = [], [], []

    async def receive(worker, request, receive=_serve.Worker._receive):
        await receive(worker, request)
        received.append(request.reply)

    def model(request):
        if not expired:
            eventually(lambda: len(received) >= 3)  # the daemon sends the frame again after each timeout
            expired.extend(received[1:])
            clock.monotonic = lambda: 1
        return one_box(request)

    def reading(connection, message, read_message=Connection.read):
        read.append(message.reply)
        return read_message(connection, message)

    async def stay_in_the_queue_group(*_):  # where requests come unasked
        pass

    monkeypatch.setattr(_serve, "time", clock)
    monkeypatch.setattr(_serve.Worker, "_called", stay_in_the_queue_group)
    monkeypatch.setattr(_serve.Worker, "_receive", receive)
    monkeypatch.setattr(Connection, "read", reading)
    detect = {"detect": {"subject": "models.test", "timeout": "300ms", "in_flight": 1}}
    url = daemon(pipeline=enlarged(32, detect, {"nms": "boxes"})).url
    with streamd.subscribe("detections.s", url=url, timeout=60) as detections:
        serving("models.test", model, url)
        assert_found(next(detections))
    assert read[0] == received[0]
    assert len(expired) >= 2 and not set(expired) & set(read)


def test_a_slow_model_is_sent_one_request_ahead_at_most(daemon, serving, monkeypatch):
    received, waiting = [], []

    async def receive(worker, request, receive=_serve.Worker._receive):
        received.append(request.subject)
        await receive(worker, request)

    def model(request):
        time.sleep(0.1)  # the model's own time
        waiting.append((request.subject, len(received) - len(waiting) - 1))
        return one_box(request)

    monkeypatch.setattr(_serve.Worker, "_receive", receive)
    detect = {"detect": {"subject": "models.test", "timeout": "30s", "in_flight": 8}}
    url = daemon(rate=100, pipeline=enlarged(32, detect, {"nms": "boxes"})).url
    serving("models.test", model, url)
    eventually(lambda: len(waiting) >= 20)
    assert set(waiting[10:20]) <= {("models.test", 0), ("models.test", 1)}
    assert received[-1].startswith("_INBOX.")


def test_the_other_worker_takes_all_the_work_of_one_that_hangs(daemon, serving):
    hung, ending = threading.Event(), threading.Event()

    def hang(request):
        hung.set()
        ending.wait()
        return one_box(request)

    detect = {"detect": {"subject": "models.test", "timeout": "1s"}}
    url = daemon(rate=20, pipeline=enlarged(32, detect, {"nms": "boxes"})).url
    try:
        serving("models.test", hang, url)
        assert hung.wait(60)
        with streamd.subscribe("detections.s", url=url, timeout=60) as detections:
            serving("models.test", one_box, url)
            indexes = [next(detections).samples[0].index]
            while len(indexes) < 20:  # until so many have come in a row
                index = next(detections).samples[0].index
                indexes = [*indexes, index] if index == indexes[-1] + 1 else [index]
                assert index < 1000
    finally:
        ending.set()


@pytest.mark.parametrize("is_coroutine", [True, False])
def test_asyncio_serves(daemon, is_coroutine):
    url = daemon(transport="shm", pipeline=enlarged(32, DETECT, {"nms": "boxes"})).url

    async def coroutine(request):
        return one_box(request)

    async def main():
        model = coroutine if is_coroutine else one_box
        server = asyncio.create_task(streamd.aio.serve("models.test", model, url=url))
        async with streamd.aio.subscribe("detections.s", url=url, timeout=60) as detections:
            assert_found(await anext(detections))
        server.cancel()
        with pytest.raises(asyncio.CancelledError):
            await server

    asyncio.run(main())


def numbered_reply(request):
    assert_whole(request)
    return {"all": np.full((1, 300_000), request.samples[0].index, np.int32), "none": np.zeros((1, 0))}


@pytest.mark.parametrize("trouble", [None, "unreadable", "full"])
def test_a_large_reply_goes_back_through_shared_memory(daemon, serving, tmp_path, monkeypatch, caplog, trouble):
    write, fetched = ReplyFile.write, []

    def troubled(file, pieces):
        if trouble == "full":
            raise OSError("no space left")
        return write(file, pieces) | ({"path": str(tmp_path / "elsewhere")} if trouble else {})

    monkeypatch.setattr(ReplyFile, "write", troubled)
    monkeypatch.setattr(ReplyFile, "read", lambda *args, read=ReplyFile.read: fetched.append(1) or read(*args))
    url = daemon(transport="shm", pipeline=enlarged(32, DETECT)).url
    abandoned = tmp_path / "streamd-dead.reply.ring"
    with streamd.subscribe("detections.s", url=url, timeout=60) as replies:
        eventually(lambda: list(tmp_path.glob("*.ring")))
        abandoned.write_text("streamd ring 1\n")
        serving("models.test", numbered_reply, url)
        for _, reply in zip(range(20), replies, strict=False):
            assert reply.tensors["all"].min() == reply.tensors["all"].max() == reply.samples[0].index
    assert not abandoned.exists()
    assert bool(fetched) == (trouble == "unreadable")
    assert ("no space left" in caplog.text) == (trouble == "full")
    # The daemon frees a reply's file before it sends another request, so each of those in flight needs only one.
    assert trouble or 1 <= len(list(tmp_path.glob("*.reply.ring"))) <= DETECT["detect"]["in_flight"]
