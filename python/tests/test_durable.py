import asyncio
import subprocess
import sys
from pathlib import Path

import nats
import numpy as np
import pytest
import streamd_client as streamd
from conftest import COUNTER, Daemon, eventually, free_address
from streamd_client._store import parse_time

FRAMES = 20
MODEL = """
import sys, numpy, streamd_client
size = int(sys.argv[2])
streamd_client.serve("m", lambda r: {"raw": numpy.arange(size)[None] + r.samples[0].index}, url=sys.argv[1])
"""
READER = """
import sys, time, streamd_client
for found in streamd_client.subscribe("detections.>", durable="shop", url=sys.argv[1]):
    print(found.seq, flush=True)
    if found.seq == 4:
        time.sleep(600)
"""


def run_python(script, *args):
    command = [sys.executable, "-c", script, *map(str, args)]
    return subprocess.Popen(command, cwd=Path(__file__).parents[1], stdout=subprocess.PIPE, text=True)


class Site:
    """A daemon with a store, at one URL from run to run. Its file s is detected, and another stream keeps it up."""

    def __init__(self, folder, size):
        self.address = free_address()
        self.folder, self.url, self.daemon = folder, f"nats://{self.address}", None
        self.model = run_python(MODEL, self.url, size)

    def start(self, with_file=True, name="s", is_awaited=True, **store):
        """With a file that is awaited, it returns once that has ended."""
        self.stop()
        streams = {"idle": {"source": COUNTER.format(rate=1)}}
        if with_file:
            source = COUNTER.format(rate=10) + f",trim=end_frame={FRAMES}"
            streams[name] = {
                "source": source,
                "pace": False,
                "pipeline": [{"detect": {"subject": "m", "timeout": "1m"}}],
            }
        more = {"nats": {"listen": self.address, "store": {"folder": "results"} | store}, "streams": streams}
        self.daemon = Daemon(self.folder, 0, 1, {}, more)
        self.daemon.logged('msg="stream ended" stream=s ' if with_file and is_awaited else "msg=publishing")

    def stop(self):
        if self.daemon:
            self.daemon.process.kill()
            self.daemon.process.wait()

    def subscribe(self, subject="detections.s", *, api=streamd, **options):
        return api.subscribe(subject, **{"url": self.url, "durable": "shop", "timeout": 60} | options)

    def jetstream(self, work):
        async def run():
            connection = await nats.connect(self.url)
            try:
                return await work(connection.jetstream())
            finally:
                await connection.close()

        return asyncio.run(run())


@pytest.fixture
def site(tmp_path, request):
    made = Site(tmp_path, getattr(request, "param", 4))
    try:
        made.start()
        yield made
    finally:
        made.stop()
        made.model.kill()
        made.model.communicate()


def test_only_a_message_that_the_loop_has_finished_does_not_come_again(site):
    with run_python(READER, site.url) as killed:
        try:
            assert [int(killed.stdout.readline()) for _ in range(5)] == [0, 1, 2, 3, 4]
            with pytest.raises(streamd.StoreError, match=f"in use by process {killed.pid}"):
                site.subscribe("detections.>")
        finally:
            killed.kill()

    seen = []

    def read(messages, fail_at=None, leave_at=None):
        for found in messages:
            seen.append(found.seq)
            if found.seq == fail_at:
                raise ZeroDivisionError
            if found.seq == leave_at:
                break

    with pytest.raises(ZeroDivisionError):
        read(site.subscribe("detections.>"), fail_at=6)
    with pytest.raises(ZeroDivisionError), site.subscribe("detections.>") as messages:
        read(messages, fail_at=7)
    with site.subscribe("detections.>") as messages:
        read(messages, leave_at=9)
    messages = site.subscribe("detections.>", until_end=True)
    read(messages)
    read(site.subscribe("detections.>", until_end=True))
    assert seen == [4, 5, 6, 6, 7, 7, 8, 9, *range(10, FRAMES)]
    assert messages.skipped == 0


def test_asyncio_carries_on_across_a_killed_daemon_and_has_events_in_their_place(site):
    subjects = ["detections.s", "events.s"]

    async def read():
        seen = []
        abandoned = site.subscribe(subjects, api=streamd.aio)
        async for found in abandoned:
            if found.seq == 5:
                break
        async with site.subscribe(subjects, api=streamd.aio, until_end=True) as messages:
            async for found in messages:
                seen.append(found.event if isinstance(found, streamd.Event) else found.seq)
                if seen == [*range(5, 11)]:
                    await asyncio.to_thread(site.start)
        with pytest.raises(streamd.StoreError, match="has taken over"):
            await anext(abandoned)
        await abandoned.close()
        return [each for each in seen if each != "connected"], messages.skipped

    assert asyncio.run(read()) == ([*range(5, FRAMES), "ended", *range(FRAMES), "ended"], 0)


@pytest.mark.parametrize("site", [150_000], indirect=True)
def test_large_results_are_whole_and_removed_ones_are_counted(site, caplog):
    for name in ("shop", "late"):
        with site.subscribe(durable=name) as messages:
            for frame in range(3):
                assert np.array_equal(next(messages).tensors["raw"][0], np.arange(150_000) + frame)

    site.start(with_file=False, gib=0.005)
    eventually(lambda: site.jetstream(lambda js: js.stream_info("streamd-results")).state.bytes < 6 << 20)
    messages = site.subscribe(until_end=True)
    assert [found.seq for found in messages] == [16, 17, 18, 19]
    assert messages.skipped == 13
    assert "results are being lost" in caplog.text

    site.jetstream(lambda js: js.purge_stream("streamd-results"))
    with site.subscribe(durable="late", timeout=None) as messages:
        assert messages.skipped == 17


def test_a_reader_that_was_deaf_finds_its_name_taken(site):
    async def read():
        async with site.subscribe(api=streamd.aio) as deaf:
            await anext(deaf)
            with run_python(READER.replace("detections.>", "detections.s"), site.url) as successor:
                try:
                    assert [int(successor.stdout.readline()) for _ in range(5)] == [0, 1, 2, 3, 4]  # which blocks
                finally:
                    successor.kill()
            await anext(deaf)

    with pytest.raises(streamd.StoreError, match="another process has taken over the durable shop"):
        asyncio.run(read())

    with pytest.raises(streamd.StoreError, match=r"reads detections\.s, and keeps its place only in those"):
        site.subscribe("detections.>")

    async def make_later(js):
        config = (await js.stream_info("streamd-results")).config
        await js.update_stream(config, description="streamd store, format 2")

    site.jetstream(make_later)
    with pytest.raises(streamd.StoreError, match="the store has format 2"):
        site.subscribe()


def test_repeats_and_what_an_old_owner_stored_late_are_dropped(site):
    async def store_more(js):
        stored = await js.get_last_msg("streamd-results", "streamd-store.results.detections.s")
        for text in ("old 0 1", "new 0 2", "old 1 1", "new 0 2", "new 1 2"):
            headers = dict(zip(("Streamd-Run", "Streamd-Seq", "Streamd-Lease"), text.split(), strict=True))
            await js.publish(stored.subject, stored.data, headers=headers)

    site.jetstream(store_more)
    with site.subscribe() as before:
        for _ in range(FRAMES + 2):
            next(before)
    after = site.subscribe(until_end=True)
    assert (len(list(after)), after.skipped) == (1, 1)


def test_a_wildcard_waits_for_a_file_of_another_name(site):
    assert len(list(site.subscribe("detections.>", until_end=True))) == FRAMES
    site.start(name="next", is_awaited=False)
    assert [found.stream for found in site.subscribe("detections.>", until_end=True)] == ["next"] * FRAMES


def test_a_reader_whose_look_at_the_store_is_slow_tells_the_daemon_to_stay(site):
    assert len(list(site.subscribe(until_end=True))) == FRAMES

    async def read():
        # The reader is idle, and asks whether the stream is starting again. Hearing that leaves it waiting.
        connection = await nats.connect(site.url)
        try:
            questions = await connection.subscribe("streamd-store.starting.s")
            await connection.flush()
            async with site.subscribe(api=streamd.aio, until_end=True) as messages:
                reading = asyncio.ensure_future(anext(messages, None))
                await questions.next_msg(60)
                answers = await connection.subscribe(connection.new_inbox())
                while not reading.done() and not answers.pending_msgs:
                    await connection.publish("streamd-store.readers", reply=answers.subject)
                    await asyncio.sleep(0.05)
                assert (await answers.next_msg()).data.startswith(b"shop ")
                assert await reading is None
        finally:
            await connection.close()

    asyncio.run(read())


def test_a_daemon_with_no_store_is_an_error(daemon):
    with pytest.raises(streamd.StoreError, match=r"set nats\.store"):
        streamd.subscribe("detections.s", durable="shop", url=daemon().url)


@pytest.mark.parametrize(
    ("subject", "options", "words"),
    [
        ("frames.s", {}, "keeps the detections and events"),
        (">", {}, "keeps the detections and events"),
        ("detections.s", {"queue": "q"}, "cannot have queue"),
        ("detections.s", {"newest": True}, "cannot have queue or newest"),
        ("detections.s", {"durable": ""}, "name must be"),
    ],
)
def test_what_a_durable_cannot_do_is_refused(subject, options, words):
    with pytest.raises(ValueError, match=words):
        streamd.subscribe(subject, **{"durable": "shop"} | options)


def test_both_ways_to_write_a_time_are_read():
    assert parse_time("1970-01-02T00:00:01.5Z") == parse_time("1970-01-02 00:00:01.5 +0000 UTC") == 86_401_500_000_000
    assert parse_time("1970-01-01T00:00:01Z") == 10**9
