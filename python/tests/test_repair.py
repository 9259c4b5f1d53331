import asyncio
import json

import nats
import pytest
import streamd_client as streamd
from conftest import COUNTER
from streamd_client._flows import MAX_EXPIRED

FLOW = "streamd.bodies.a.1"


@pytest.mark.parametrize("expired, wanted", [(7, [0, 1]), (MAX_EXPIRED + 1, [1])])
def test_a_files_message_is_asked_for_again_when_the_answer_has_expired(daemon, expired, wanted):
    """Answers grow old while a reader waits for a fetch that a lost connection has cut off."""
    url = daemon(rate=10, more={"nats": {"listen": "127.0.0.1:0", "prefix": "other"}}).url
    gone = json.dumps({"length": 100, "fetch": "streamd.bodies.TY6DJ2Q7WNPDUTG4WCOLIWX5MN.1"}).encode()

    async def run():
        file = await nats.connect(url)
        frames = await file.subscribe("other.frames.s")
        real = [await frames.next_msg(60) for _ in range(2)]
        bodies, first = [each.data for each in real], int(real[0].headers["Streamd-Seq"])
        reports = await file.subscribe(FLOW)

        async def send(subject, seq, body):
            headers = {"Streamd-Run": "a", "Streamd-Seq": str(seq), "Streamd-Flow": FLOW}
            await file.publish(subject, body, headers=headers | ({"Streamd-Body": "fetch"} if body is gone else {}))

        async with streamd.aio.subscribe("frames.a", url=url, timeout=60) as messages:
            await send("streamd.frames.a", 0, gone)
            inbox = (await reports.next_msg(60)).reply
            for _ in range(expired):
                await send(inbox, 0, gone)
            await send("streamd.frames.a", 1, bodies[1])
            await send(inbox, 0, bodies[0])
            await send(inbox, 1, bodies[1])
            got = [(await anext(messages)).seq - first for _ in wanted]
        await file.close()
        return got, messages.skipped

    assert asyncio.run(run()) == (wanted, 2 - len(wanted))


def test_a_file_that_is_stopped_before_its_end_is_logged(daemon, caplog):
    url = daemon(rate=1, more={"nats": {"listen": "127.0.0.1:0", "prefix": "other"}}).url
    frames = streamd.subscribe("frames.s", url=url, timeout=60, until_end=True)
    playing = daemon(more={"nats": {"url": url}}, source=COUNTER.format(rate=25) + ",trim=end_frame=99999", pace=False)
    next(frames)
    playing.process.terminate()
    assert len(list(frames)) < 99998
    assert "the stream s was stopped before its end: shutdown" in caplog.text
    playing.process.wait()  # a second signal would kill it
