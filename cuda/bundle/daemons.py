"""Runs the bundle's daemon for the scripts beside this one."""

import contextlib
import faulthandler
import json
import os
import re
import signal
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent

# A step that hangs gets SIGQUIT. It then shows its stacks, and the daemon's log on its way out.
signal.signal(signal.SIGQUIT, signal.default_int_handler)
faulthandler.register(signal.SIGQUIT, chain=True)


def write_config(config: dict[str, Any], folder: str) -> Path:
    common = {"device": "cuda", "http": "off", "nats": {"listen": "127.0.0.1:0"}}
    path = Path(folder, "config.json")
    path.write_text(json.dumps(common | config | {"shm": {"folder": folder} | config.get("shm", {})}))
    return path


@contextlib.contextmanager
def running(config: dict[str, Any]) -> Iterator[tuple[subprocess.Popen[bytes], str]]:
    """Yields the daemon and its URL, and prints its log at the end."""
    with tempfile.TemporaryDirectory(dir="/dev/shm" if os.access("/dev/shm", os.W_OK) else None) as folder:
        log = Path(folder, "log")
        with log.open("w") as file:
            daemon = subprocess.Popen(["streamd", "run", write_config(config, folder)], stderr=file)
        try:
            while not (found := re.search(r"msg=(?:publishing|.serving datasets.) url=(\S+)", log.read_text())):
                assert daemon.poll() is None, "the daemon has not started"
                time.sleep(0.02)
            yield daemon, found[1]
            if daemon.returncode is None:
                daemon.terminate()
                assert daemon.wait() == 0, "the daemon has not ended well"
        finally:
            daemon.kill()
            daemon.wait()
            print(log.read_text(), end="")
