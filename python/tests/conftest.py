import atexit
import json
import os
import re
import socket
import subprocess
import threading
import time
from pathlib import Path

import pytest

STREAMD = Path(__file__).parents[2] / "bin/streamd"
STREAMD_CUDA = STREAMD.with_name("streamd-cuda")
ON_TEST_DRIVER = os.environ | {"LD_LIBRARY_PATH": str(STREAMD.parents[1] / "build/test-driver")}
ON_TEST_DRIVER.pop("CUDA_VISIBLE_DEVICES", None)
# Every value of frame n is n modulo 256.
COUNTER = "lavfi:nullsrc=s=16x16:r={rate},format=gray,geq=lum='mod(N,256)'"


def eventually(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return result


def free_address():
    """Nothing listens there, and until the tests end the system gives its port to nobody who asks for any."""
    keeper = socket.socket()
    keeper.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    keeper.bind(("127.0.0.1", 0))
    atexit.register(keeper.close)
    return f"127.0.0.1:{keeper.getsockname()[1]}"


def enlarged(side, *more):
    return [{"resize": {"width": side, "height": side}}, *more]


def assert_whole(message):
    assert message.image.min() == message.image.max() == message.samples[0].index % 256


class Daemon:
    def __init__(self, folder, number, rate, stream, more):
        stream = {"source": COUNTER.format(rate=rate)} | stream
        config = {"device": "cpu", "http": "off", "nats": {"listen": "127.0.0.1:0"}, "streams": {"s": stream}}
        self.config, self.log = folder / f"config-{number}.json", folder / f"log-{number}"
        self.config.write_text(json.dumps(config | {"shm": {"folder": "."}} | more))
        self.exit_code = 0
        program, environment = (STREAMD_CUDA, ON_TEST_DRIVER) if more.get("device") == "cuda" else (STREAMD, None)
        with self.log.open("w") as log:
            self.process = subprocess.Popen([program, "run", self.config], stderr=log, env=environment)

    def logged(self, pattern):
        return eventually(lambda: re.search(pattern, self.log.read_text()))

    @property
    def url(self):
        return self.logged(r"msg=publishing url=(\S+)")[1]


@pytest.fixture
def daemon(tmp_path):
    """Starts the real daemon, with the keys of its one stream."""
    started = []

    def start(rate=50, more=None, **stream):
        started.append(Daemon(tmp_path, len(started), rate, stream, more or {}))
        return started[-1]

    yield start
    for each in reversed(started):
        each.logged("msg=publishing")  # before that, it may not be handling signals yet
        each.process.terminate()
        assert each.process.wait() == each.exit_code, each.log.read_text()


@pytest.fixture
def serving(daemon):
    """Serves a model in a thread, until the test ends."""
    from streamd_client import serve

    ending, threads = threading.Event(), []

    def start(subject, model, url):
        def until_the_end(request):
            if ending.is_set():
                raise SystemExit
            return model(request)

        def run():
            with pytest.raises(SystemExit):
                serve(subject, until_the_end, url=url)

        threads.append(threading.Thread(target=run, daemon=True))
        threads[-1].start()

    yield start
    ending.set()
    for thread in threads:
        thread.join()
