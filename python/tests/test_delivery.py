import asyncio
import logging
import time

import nats
import numpy as np
import pytest
import streamd_client as streamd
from conftest import COUNTER, assert_whole, enlarged, eventually, free_address
from streamd_client import _backlog


def counted(frames, rate=25):
    return COUNTER.format(rate=rate) + f",trim=end_frame={frames}"


@pytest.fixture
def url(daemon):
    """A server that outlives the files which play on it."""
    return daemon(rate=1, more={"nats": {"listen": "127.0.0.1:0", "prefix": "other"}}).url


@pytest.fixture
def play(daemon, url):
    return lambda frames, **keys: daemon(more={"nats": {"url": url, "keep_mib": 16}}, source=counted(frames), **keys)


@pytest.mark.parametrize(
    "transport, pipeline",
    [("inline", enlarged(900)), ("inline", enlarged(900, {"to_dtype": "float32"})), ("shm", enlarged(900))],
)
def test_an_unpaced_file_waits_for_a_slow_reader(url, play, transport, pipeline):
    frames = streamd.subscribe("frames.s", url=url, timeout=60, until_end=True)
    playing = play(40, pace=False, transport=transport, pipeline=pipeline)
    got = []
    for message in frames:
        time.sleep(0.02)
        assert_whole(message)
        got.append(message.samples[0].index)
    assert got == list(range(40)) and frames.skipped == 0
    assert playing.process.wait() == 0


def test_a_slow_loop_gets_every_detection_and_event(url, play):
    async def run():
        detector = asyncio.create_task(streamd.aio.serve("m", lambda request: np.zeros(1, np.float32), url=url))
        async with streamd.aio.subscribe(["detections.>", "events.s", "*.s"], url=url, until_end=True) as found:
            playing = play(109, pace=False, pipeline=[{"detect": "m"}])
            await asyncio.to_thread(playing.process.wait)
            got = [each async for each in found]
        detector.cancel()
        return got, found.skipped

    got, skipped = asyncio.run(run())
    assert [each.seq for each in got if not isinstance(each, streamd.Event)] == list(range(109)) and skipped == 0
    events = [(each.event, each.stream, each.cause) for each in got if isinstance(each, streamd.Event)]
    assert events == [("connected", "s", None), ("ended", "s", None)] and got[-1]["published"] == 109


def test_what_the_server_drops_is_sent_again(url, play):
    async def run():
        async with streamd.aio.subscribe("frames.s", url=url, timeout=60, until_end=True) as frames:
            connection = frames._connection.nats
            play(3000, pace=False)
            got = []
            async for message in frames:
                got.append(message.seq)
                if message.seq in (100, 1500):
                    connection._transport.close()
            return got, frames.skipped, connection.stats["reconnects"]

    got, skipped, reconnects = asyncio.run(run())
    assert got == list(range(3000)) and skipped == 0 and reconnects > 0


def test_a_queue_group_gets_each_frame_of_a_file_once(url, play):
    async def read(frames):
        return [message.seq async for message in frames]

    async def run():
        members = [streamd.aio.subscribe("frames.s", url=url, queue="q", timeout=60, until_end=True) for _ in range(3)]
        for member in members:
            await member.__aenter__()
        play(200, pace=False, transport="shm")
        return await asyncio.gather(*map(read, members)), [member.skipped for member in members]

    shares, skipped = asyncio.run(run())
    assert sorted(sum(shares, [])) == list(range(200)) and all(shares) and skipped == [0, 0, 0]


def test_a_subscriber_that_was_started_first_gets_a_lone_frame(daemon):
    address = free_address()

    async def run():
        frames = streamd.aio.subscribe("frames.s", url="nats://" + address, timeout=60, until_end=True)
        first = asyncio.create_task(anext(frames))
        daemon(source=counted(1), more={"nats": {"listen": address}})
        return [(await first).seq] + [each.seq async for each in frames]

    assert asyncio.run(run()) == [0]


def test_what_a_newest_reader_gets_and_skips_adds_up(url, play):
    frames = streamd.subscribe("frames.s", url=url, timeout=60, newest=True, until_end=True)
    play(300, pace=False, transport="shm").process.wait()
    got = len(list(frames))
    assert got <= 1 and got + frames.skipped == 300


def test_a_stream_that_fails_ends_the_loop_with_its_cause(url, daemon, caplog):
    frames = streamd.subscribe("frames.>", url=url, timeout=60, until_end=True)
    failing = daemon(more={"nats": {"url": url}}, source="none.mp4")
    failing.exit_code = 1
    assert list(frames) == [] and "the stream s failed before its end" in caplog.text
    failing.process.wait()


def test_gaps_and_results_that_grow_too_old_are_counted_and_logged(url, monkeypatch, caplog):
    async def run():
        sender = await nats.connect(url)
        body = (await (await sender.subscribe("other.frames.s")).next_msg(60)).data
        async with streamd.aio.subscribe("detections.a", url=url, timeout=60) as found:

            async def send(run, seq):
                await sender.publish(
                    "streamd.detections.a", body, headers={"Streamd-Run": run, "Streamd-Seq": str(seq)}
                )

            for run, seq, skipped in [("a", 7, 0), ("a", 8, 0), ("a", 12, 3), ("b", 2, 5), ("a", 13, 5)]:
                await send(run, seq)
                await anext(found)
                assert found.skipped == skipped
            monkeypatch.setattr(_backlog, "RESULTS_LIFETIME", -1)
            await send("b", 3)
            await asyncio.to_thread(eventually, lambda: found.skipped == 6)
        await sender.close()

    with caplog.at_level(logging.WARNING):
        asyncio.run(run())
    assert "never arrived: 3 on streamd.detections.a" in caplog.text and "too far behind" in caplog.text


@pytest.mark.parametrize("subject", ["gate", "frames", "detection.gate", "streamd.frames", []])
def test_a_subject_on_which_nothing_is_published_is_refused(subject):
    with pytest.raises(ValueError, match="nothing is published|no subject"):
        streamd.aio.subscribe(subject)
