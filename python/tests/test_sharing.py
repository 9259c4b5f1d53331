import asyncio
import ctypes
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import numpy as np
import pytest
import streamd_client as streamd
from conftest import assert_whole, enlarged, eventually
from streamd_client import _readiness, _reply_files, _serve
from streamd_client._request_rings import RequestRings

DETECT = {"detect": {"subject": "models.test", "timeout": "30s"}}


def numbered_reply(request):
    assert_whole(request)
    return np.full((1, 100_000), request.samples[0].index, np.int32)


@pytest.fixture
def kinds(monkeypatch):
    """How each request has travelled."""
    seen = []

    async def receive(worker, request, receive=_serve.Worker._receive):
        seen.append(request.headers.get("Streamd-Body", "inline"))
        await receive(worker, request)

    monkeypatch.setattr(_serve.Worker, "_receive", receive)
    return seen


def test_by_default_a_worker_gets_shared_memory_for_as_long_as_it_can_map_it(daemon, serving, kinds, monkeypatch):
    url = daemon(pipeline=enlarged(32, DETECT)).url
    with streamd.subscribe("detections.s", url=url, timeout=60) as replies:

        def read_until(kind):
            while kinds[-10:] != 10 * [kind]:
                reply = next(replies)
                assert reply["0"].min() == reply["0"].max() == reply.samples[0].index < 2000

        serving("models.test", numbered_reply, url)
        read_until("shm")
        assert kinds[0] == "inline"
        monkeypatch.setattr(RequestRings, "can_map", lambda *_: False)
        read_until("inline")


@pytest.mark.parametrize("keeps", [False, True])
def test_a_model_may_write_to_its_requests_or_keep_them_as_if_they_were_inline(daemon, serving, kinds, keeps):
    kept = []

    def model(request):
        reply = numbered_reply(request)
        if keeps:
            kept.append(request)
        else:  # as torch does, whatever the flags say
            ctypes.memset(request.image.ctypes.data, 7, request.image.nbytes)
        return reply

    url = daemon(pipeline=enlarged(32, DETECT)).url
    with streamd.subscribe("detections.s", url=url, timeout=60) as replies:
        serving("models.test", model, url)
        while kinds[-20:] != 20 * ["shm"]:
            reply = next(replies)
            assert reply["0"].max() == reply.samples[0].index < 2000
    for request in kept.copy():
        assert_whole(request)


def test_only_a_live_ring_can_be_mapped(daemon, tmp_path):
    daemon(transport="shm", pipeline=enlarged(32))
    rings = RequestRings()
    eventually(lambda: any(rings.can_map(str(path)) for path in tmp_path.glob("*.ring")))
    (live,) = rings._known
    copy = shutil.copy(live, tmp_path / "copy")
    assert not any(rings.can_map(str(path)) for path in (copy, tmp_path, tmp_path / "missing", "\0"))


def test_a_reply_that_is_not_freed_is_never_overwritten(tmp_path, monkeypatch):
    ring, size = tmp_path / "ring", _reply_files.MIN_BYTES
    ring.touch()

    async def main():
        files = _reply_files.ReplyFiles()
        places = [files.put(str(n), [memoryview(bytes([n]) * size)], str(ring)) for n in range(5)]
        assert [bool(place) for place in places] == [True, True, True, True, False]
        with open(places[0]["path"], "rb") as first:
            monkeypatch.setattr(_reply_files, "LIFETIME", 0)
            files._sweep()
            assert files.put("later", [memoryview(b"x" * size)], str(ring))
            assert first.read()[_reply_files.OFFSET :] == bytes(size)
        files.close()

    asyncio.run(main())
    assert list(tmp_path.iterdir()) == [ring]


def test_a_reply_file_that_has_been_shortened_is_replaced(tmp_path):
    ring, pieces = tmp_path / "ring", [memoryview(bytes(_reply_files.MIN_BYTES))]
    ring.touch()

    async def main():
        files = _reply_files.ReplyFiles()
        first = files.put("first", pieces, str(ring))
        files.release("first")
        os.truncate(first["path"], 0)
        assert files.put("second", pieces, str(ring))["path"] != first["path"]
        files.close()

    asyncio.run(main())


def test_a_quick_worker_speaks_seldom_but_before_its_room_is_used_up(monkeypatch):
    clock = iter(np.arange(0, 1, 0.0001))
    monkeypatch.setattr(_readiness, "time", SimpleNamespace(monotonic=lambda: next(clock)))
    rooms = []

    async def send(_daemon, _data, headers, _worker):
        rooms.append(int(headers["Streamd-Room"]))

    async def main():
        readiness = _readiness.Readiness(send)
        readiness.subject = "_INBOX.worker"
        await readiness.called(SimpleNamespace(reply="_INBOX.daemon.ready"))
        for _ in range(80):
            assert rooms[-1] > 0
            rooms[-1] -= 1
            readiness.received(SimpleNamespace(subject="_INBOX.worker", reply="_INBOX.daemon.1"), None)
            readiness.begin()
            await readiness.end(answered=True)

    asyncio.run(main())
    assert len(rooms) < 15


def test_closing_ends_a_wait_that_has_not_woken_the_event_loop(daemon):
    results = streamd.subscribe("detections.none", url=daemon().url)
    with ThreadPoolExecutor() as threads:
        waiting = threads.submit(list, results)
        eventually(lambda: results._orders._open)
        results.close()
        assert waiting.result(60) == list(results) == []
