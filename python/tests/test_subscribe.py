import asyncio
import functools
import mmap
import subprocess

import nats
import numpy as np
import pytest
import streamd_client as streamd
from conftest import STREAMD, assert_whole, enlarged, eventually, free_address

OVER_MAX_PAYLOAD = enlarged(900, {"to_dtype": "float32"})


def is_shared(array):
    while isinstance(array, np.ndarray):
        array = array.base
    return isinstance(getattr(array, "obj", array), mmap.mmap)


@pytest.mark.parametrize(
    "transport, pipeline", [("inline", enlarged(32)), ("inline", OVER_MAX_PAYLOAD), ("shm", enlarged(32))]
)
def test_every_way_to_travel_gives_the_same(daemon, transport, pipeline):
    url = daemon(rate=20, transport=transport, pipeline=pipeline).url
    with streamd.subscribe("frames.s", url=url, timeout=60) as frames:
        for _, message in zip(range(20), frames, strict=False):
            assert_whole(message)
            assert (message.stream, message.layout, message.samples[0].width) == ("s", "nhwc", 16)
            assert is_shared(message.image) == (transport == "shm") and not message.image.flags.writeable
    assert list(frames) == []


def test_kept_arrays_never_change_and_never_stall_the_daemon(daemon):
    running = daemon(transport="shm", pipeline=enlarged(64), more={"shm": {"folder": ".", "slots": 3}})
    frames = streamd.subscribe("frames.s", url=running.url, timeout=60)
    kept = [(m.samples[0].index, m.image[0, 3:].T) for _, m in zip(range(20), frames, strict=False)]
    assert [is_shared(view) for _, view in kept].count(True) == 3
    assert all((view == index % 256).all() for index, view in kept)
    running.logged("every slot")
    kept.clear()
    eventually(lambda: is_shared(next(frames).image))


def test_memory_that_cannot_be_seen_is_fetched(daemon, tmp_path):
    url = daemon(rate=10, transport="shm").url
    (ring,) = eventually(lambda: list(tmp_path.glob("*.ring")))
    ring.unlink()
    message = next(streamd.subscribe("frames.s", url=url, timeout=60))
    assert_whole(message)
    assert not is_shared(message.image)


def test_a_slow_reader_gets_the_newest(daemon):
    with streamd.subscribe("streamd.frames.>", url=daemon().url, timeout=60) as frames:
        first = next(frames)
        eventually(lambda: frames.skipped >= 10)
        assert next(frames).seq > first.seq + 10


def test_asyncio_catches_up_after_its_loop_was_blocked(daemon):
    url = daemon().url

    async def read():
        async with streamd.aio.subscribe("frames.s", url=url, timeout=60) as frames:
            assert_whole(await anext(frames))
            with streamd.subscribe("frames.s", url=url, timeout=60) as witness:
                eventually(lambda: witness.skipped >= 20)
                passed = next(witness).seq
            async for message in frames:
                return message.seq >= passed

    assert asyncio.run(read())


def test_timeouts_say_what_was_waited_for(daemon):
    with streamd.subscribe("frames.other", url=daemon().url, timeout=1) as frames:
        with pytest.raises(TimeoutError, match="streamd.frames.other"):
            next(frames)
    with pytest.raises(TimeoutError, match="NATS"):
        streamd.subscribe("frames.s", url="nats://" + free_address(), timeout=0.1)


def test_a_wait_for_the_server_can_be_given_up_and_repeated(daemon):
    address = free_address()

    async def read():
        frames = streamd.aio.subscribe("frames.s", url="nats://" + address, timeout=60)
        with pytest.raises(asyncio.TimeoutError):
            await asyncio.wait_for(anext(frames), 0.01)
        daemon(more={"nats": {"listen": address}})
        assert_whole(await anext(frames))
        await frames.close()

    asyncio.run(read())


def test_a_connection_that_ends_for_good_raises(daemon):
    running = daemon()
    frames = streamd.subscribe("frames.s", url=running.url, timeout=60, allow_reconnect=False)
    running.process.terminate()
    with pytest.raises(ConnectionError):
        list(frames)
    running.process.wait()

    running = daemon(pipeline=[{"detect": "m"}])
    stop = functools.cache(running.process.terminate)
    with pytest.raises(ConnectionError):
        streamd.serve("m", lambda request: stop() or request.image, url=running.url, allow_reconnect=False)
    running.process.wait()


def test_an_export_is_loaded_with_bfloat16_widened(daemon, tmp_path):
    config = daemon(pipeline=[{"to_dtype": "bfloat16"}, {"random_flip": {"p": 1}}]).config
    subprocess.run([STREAMD, "export", config, "--out", tmp_path, "--frames", "4"], check=True)
    message = streamd.load(tmp_path / "s/00000003.safetensors")
    assert_whole(message)
    assert message.image.dtype == np.float32 and message.run is None and message.samples[0].drawn[0]["flipped"]


def test_an_old_owner_is_not_heard_after_its_successor(daemon):
    url = daemon(rate=10).url

    async def run():
        sender = await nats.connect(url)
        body = (await (await sender.subscribe("streamd.frames.s")).next_msg(60)).data
        async with streamd.aio.subscribe("frames.moved.*", url=url, timeout=60) as frames:
            for sent in (["a 10"], ["a 9", "b 9"], ["a 9", "c x"], ["a 10"]):
                for name, lease in map(str.split, sent):
                    await sender.publish(f"streamd.frames.moved.{name}", body, headers={"Streamd-Lease": lease})
                assert (await anext(frames)).subject.endswith(name)
            assert frames.skipped == 2
        await sender.close()

    asyncio.run(run())
