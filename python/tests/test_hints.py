"""What a subscription logs to help someone who has started it wrongly, and what it leaves out."""

import asyncio

import pytest
import streamd_client as streamd
from conftest import eventually, free_address
from streamd_client import _subscribe

NOTHING = "`streamd tap` lists the subjects"


def test_a_reader_with_no_server_is_told_to_start_one(caplog):
    with pytest.raises(TimeoutError):
        streamd.subscribe("frames.s", url=f"nats://{free_address()}", timeout=1)
    assert "check that streamd, or your own server, is running" in caplog.text


def test_a_reader_of_a_silent_subject_is_told_how_to_find_the_right_one(daemon, caplog, monkeypatch):
    url = daemon().url
    monkeypatch.setattr(_subscribe, "HINT_AFTER", 0)
    with streamd.subscribe("events.s", url=url), streamd.subscribe("detections.s", url=url):
        eventually(lambda: NOTHING in caplog.text)
    assert [record.args for record in caplog.records] == [("streamd.detections.s",)]


def test_a_first_message_calls_off_that_hint(daemon):
    async def read(url):
        async with streamd.aio.subscribe("frames.s", url=url) as frames:
            await anext(frames)
            return frames._hint.cancelled()

    assert asyncio.run(read(daemon().url))


@pytest.mark.parametrize("until_end", [True, False])
def test_a_server_that_ends_with_its_streams_is_no_trouble_to_a_loop_that_ends_too(daemon, caplog, until_end):
    async def read(started):
        async with streamd.aio.subscribe("frames.s", url=started.url, until_end=until_end) as frames:
            await anext(frames)
            started.process.terminate()
            await asyncio.to_thread(started.process.wait)
            await asyncio.to_thread(eventually, lambda: isinstance(frames._connection.trouble, ConnectionRefusedError))
            await asyncio.sleep(0)

    asyncio.run(read(daemon()))
    assert ("NATS" in caplog.text) != until_end
