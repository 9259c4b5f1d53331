import json
import os
import socket
import time
import urllib.request
from concurrent.futures import Future
from threading import Timer

from conftest import STREAMD, free_address
from streamd_client import Dataset
from streamd_client._trainer import Trainer
from videos import film


def test_a_private_daemon_says_who_reads_and_how_far(tmp_path):
    film(tmp_path)
    address = free_address()
    dataset = {"files": tmp_path / "*/*.mkv", "cache": tmp_path / ".cache", "batch_size": 4}
    config = {"device": "cpu", "http": address, "datasets": {"d": dataset}}
    with Dataset("d", config=config, binary=STREAMD, rank=1, world_size=2) as data:
        data.set_epoch(3)
        batches = sum(1 for _ in data)
        with urllib.request.urlopen(f"http://{address}/api/v1/datasets") as answer:
            (trainer,) = json.load(answer)["datasets"][0]["trainers"]
    expected = {"rank": 1, "world_size": 2, "host": socket.gethostname(), "pid": os.getpid(), "measured": True}
    assert trainer.items() >= (expected | {"epoch": 3, "batch": batches, "batches": batches}).items()


def test_each_wait_is_told_once_and_not_by_a_worker():
    trainer, worker, batch = Trainer(False), Trainer(True), Future()
    start = time.monotonic()
    Timer(0.05, batch.set_result, [None]).start()
    trainer.wait(batch)
    took = time.monotonic() - start
    worker.wait(batch)
    assert 0 < int(trainer.headers()["Streamd-Waited-Us"]) <= took * 1e6
    assert trainer.headers()["Streamd-Waited-Us"] == "0"
    assert "Streamd-Waited-Us" not in worker.headers()
