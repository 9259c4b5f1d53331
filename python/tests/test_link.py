import asyncio
import contextlib
import json
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import streamd_client as streamd
from conftest import eventually
from nats.errors import SecureConnWantedError, UnexpectedEOF
from streamd_client._connection import Connection
from streamd_client._inbox import is_inbox

DETECTOR = """
import asyncio, signal, sys, numpy, streamd_client as streamd
url, form = sys.argv[1:]
def model(request):
    return numpy.zeros((1, 1 << 16), numpy.float32)
if form == "handled":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
if form == "aio":
    asyncio.run(streamd.aio.serve("m", model, url=url))
streamd.serve("m", model, url=url)
"""


@pytest.mark.parametrize("form, code", [("blocking", -15), ("aio", -15), ("handled", 7), ("killed", -9)])
def test_a_detector_that_a_signal_ends_leaves_no_files(daemon, tmp_path, form, code):
    running = daemon(transport="shm", live=True, pipeline=[{"detect": "m"}])
    command = [sys.executable, "-c", DETECTOR, running.url, form]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1]) as detector:
        try:
            eventually(lambda: list(tmp_path.glob("*.reply.ring")))
            if form != "killed":  # or else it is the daemon that removes them
                running.process.send_signal(signal.SIGSTOP)
            detector.send_signal(signal.SIGKILL if form == "killed" else signal.SIGTERM)
            assert detector.wait(60) == code
            eventually(lambda: not list(tmp_path.glob("*.reply.ring")))
        finally:
            running.process.send_signal(signal.SIGCONT)
            detector.kill()


def test_a_detector_whose_daemon_has_gone_keeps_no_files(daemon, tmp_path):
    running = daemon(transport="shm", live=True, pipeline=[{"detect": "m"}])
    command = [sys.executable, "-c", DETECTOR, running.url, "blocking"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1]) as detector:
        try:
            eventually(lambda: list(tmp_path.glob("*.reply.ring")))
            running.process.terminate()
            eventually(lambda: not list(tmp_path.glob("*.reply.ring")))
            assert detector.poll() is None
        finally:
            detector.kill()


def test_a_token_never_goes_in_the_clear_to_a_tls_url():
    heard = []
    with socket.create_server(("127.0.0.1", 0)) as listener:

        def greet():
            with listener.accept()[0] as client:
                client.sendall(b"INFO " + json.dumps({"auth_required": True, "max_payload": 1024}).encode() + b"\r\n")
                client.settimeout(1)  # a client that gives up leaves its socket open
                with contextlib.suppress(OSError):
                    heard.append(client.recv(4096))

        server = threading.Thread(target=greet)
        server.start()
        url = f"tls://127.0.0.1:{listener.getsockname()[1]}"
        with pytest.raises(SecureConnWantedError):
            streamd.subscribe("frames.s", url=url, token="hunter2", allow_reconnect=False)
        server.join()
    assert not any(heard)


def test_only_an_inbox_is_one():
    word = "R5Kx0vNn2c8VbqWm3TzYa1"
    assert all(map(is_inbox, ["_INBOX.a", f"_INBOX_gate.{word}", "_R_.a.b", f"private.{word}", f"a.b.{word}.7"]))
    others = ["", "doors.open", "_INBOX.>", "_INBOX.a\n", f"$KV.a.{word}", f"a.frames.{word}", "_INBOX.workers.m"]
    assert not any(map(is_inbox, [*others, "_INBOX." + "a" * 4000]))


def test_closing_just_as_the_connection_is_lost_raises_nothing(daemon):
    url = daemon().url

    async def close_after(turns):
        connection = Connection(url, {})
        await connection.open()
        await connection.nats._process_op_err(UnexpectedEOF())
        for _ in range(turns):
            await asyncio.sleep(0)
        await connection.close()
        return connection.nats.is_closed

    assert all(asyncio.run(close_after(turns)) for turns in range(8))
