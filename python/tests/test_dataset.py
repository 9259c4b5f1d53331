import gc
import itertools
import json
import os
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from conftest import STREAMD, enlarged, eventually
from streamd_client import Dataset, DatasetError, load
from streamd_client._shared import BatchFiles, find_held
from videos import configure, film, names, opened


@pytest.fixture
def folder(tmp_path):
    film(tmp_path)
    return tmp_path


def daemon_of(data):
    return data._daemon.stop.peek()[2][0]


def test_ranks_share_an_epoch_and_epochs_differ(folder):
    epochs = []
    for rank in range(3):
        with opened(Dataset, folder, {"rank": rank, "world_size": 3, "batch_size": 4, "seed": 9}) as data:
            batches = list(data)
            assert len(batches) == len(data) == 2 and data.classes == ["cat", "dog"]
            data.set_epoch(0)
            assert names(data) == names(batches)
            epochs += [(each.path, each.index) for batch in batches for each in batch.samples if not each.padding]
            assert batches[-1].padding.tolist() == [False, False, rank == 2]
            data.set_epoch(1)
            assert names(data) != names(batches)
    assert sorted(epochs) == [(path, index) for path in ("cat/a.mkv", "dog/b.mkv") for index in range(0, 20, 2)]


@pytest.mark.parametrize("transport, side", [("shm", 64), ("inline", 64), ("inline", 800)])
def test_kept_batches_are_the_callers_and_equal_their_export(folder, transport, side):
    with opened(
        Dataset, folder, transport=transport, batch_size=1 if side < 100 else 3, pipeline=enlarged(side)
    ) as data:
        for batch in data:
            batch.image[:] = 255
        data.set_epoch(0)
        kept = list(data)
    subprocess.run([STREAMD, "export", folder / "config.json", "--dataset=d", "--out", folder / "out"], check=True)
    for batch, path in zip(kept, sorted((folder / "out/d").iterdir()), strict=True):
        assert np.array_equal(batch.image, load(path).image) and batch.samples == load(path).samples
    assert not list(folder.glob("*.ring"))


@pytest.mark.parametrize("transport", ["shm", "inline"])
def test_keeping_batches_takes_no_descriptor_for_each(folder, transport):
    """How many files are mapped depends on how far ahead the daemon has been, so only its limit is known."""
    with opened(Dataset, folder, transport=transport, batch_size=1, pipeline=enlarged(64)) as data:
        before = len(os.listdir("/proc/self/fd"))
        kept = [batch for _ in range(20) for batch in data]
        added = len(os.listdir("/proc/self/fd")) - before
        locked = sum(find_held(batch.image.ctypes.data) is not None for batch in kept)
    assert len(kept) == 400 and locked == (BatchFiles.MAX_HELD if transport == "shm" else 0)
    assert added <= locked + (BatchFiles.MAX_MAPPED if transport == "shm" else 0)


def test_a_resumed_epoch_equals_an_unbroken_one(folder):
    with opened(Dataset, folder) as data, opened(Dataset, folder) as resumed:
        data.set_epoch(3)
        whole = names(data)
        for count in range(len(data) + 1):
            first = names(itertools.islice(data, count))
            resumed.load_state_dict(json.loads(json.dumps(data.state_dict())))
            resumed.set_epoch(3)
            assert first + names(resumed) == whole
            assert names(resumed) == whole
        next(iter(data))
        with opened(Dataset, folder, {"batch_size": 2}) as other:
            with pytest.raises(ValueError, match="batch_size was 3, and is 2"):
                other.load_state_dict(data.state_dict())
            other.load_state_dict(resumed.state_dict())
            assert other.epoch == 3 and not list(other)


def test_a_loop_that_drops_a_resumed_epoch_is_warned(folder, caplog):
    with opened(Dataset, folder) as data:
        data.set_epoch(3)
        next(iter(data))
        state = data.state_dict()
        data.set_epoch(4)
        assert not caplog.text
        data.load_state_dict(state)
        data.set_epoch(0)
    assert "set_epoch(0) drops the rest of epoch 3" in caplog.text


def test_a_trainer_that_is_cut_off_finds_its_private_daemon_again(folder):
    with opened(Dataset, folder, {"timeout": None}) as data:
        data.set_epoch(0)
        whole = names(data)
        for _ in range(4):
            writer = data._link.daemons._connection.nats._transport._io_writer
            writer.get_extra_info("socket").shutdown(socket.SHUT_RDWR)
            assert names(data) == whole


def test_a_dataset_that_is_dropped_ends_quietly(folder, caplog):
    data = opened(Dataset, folder)
    process = daemon_of(data)
    assert len(names(data)) == 7
    del data
    assert process.poll() == 0 and not caplog.text


def test_a_dataset_that_is_collected_in_a_cycle_ends_quietly(folder, caplog):
    data = opened(Dataset, folder)
    process = daemon_of(data)
    data.trainer = [data]
    del data
    gc.collect()
    assert process.poll() == 0 and not caplog.text


def test_boxes_are_mapped_into_the_image(folder):
    pipeline = [{"flip": "horizontal"}, {"crop": {"x": 2, "y": 0, "width": 12, "height": 12}}, *enlarged(24)]
    with opened(Dataset, folder, pipeline=[*pipeline, {"layout": "nchw"}]) as data:
        batch = next(iter(data))
    boxes = batch.map_boxes(0, [[4, 1, 8, 3], [0, 0, 16, 12], [15, 0, 16, 2]])
    assert boxes.tolist() == [[12, 2, 20, 6], [0, 0, 24, 24], [0, 0, 0, 4]]
    assert batch.map_boxes(0, []).shape == (0, 4)


def test_failures_name_their_cause(folder, caplog):
    with pytest.raises(TypeError, match="shuffle=; a dataset's keys go in its config"):
        opened(Dataset, folder, {"shuffle": True})
    with opened(Dataset, folder, batch_size=21, drop_last=True) as data:
        assert not list(data) and "rank 0 gets no batch of the 20 samples" in caplog.text
    with pytest.raises(DatasetError, match=r'config.json:1:\d+: unknown key; did you mean "shuffle"'):
        opened(Dataset, folder, shufle=True)
    with pytest.raises(DatasetError, match="rank must be from 0 to 1"):
        opened(Dataset, folder, {"rank": 2, "world_size": 2})
    with pytest.raises(DatasetError, match="no program"):
        Dataset("d", config="c.yaml", binary=folder / "none")
    with opened(Dataset, folder) as failing, opened(Dataset, folder, on_error="skip") as skipping:
        (folder / "dog/b.mkv").write_text("text")
        with pytest.raises(DatasetError, match="dog/b.mkv: the file has changed"):
            list(failing)
        assert len(names(skipping)) == 7 and skipping.skipped_samples == 10
        daemon_of(failing).kill()
        with pytest.raises(ConnectionError, match="private daemon has ended"):
            list(failing)
    with pytest.raises(ValueError, match="closed"):
        list(failing)
    with pytest.raises(DatasetError, match="1 of 2 videos cannot be used.*\ndog/b.mkv: "):
        opened(Dataset, folder)
    with opened(Dataset, folder, on_error="skip") as data:
        assert data.skipped_videos == 1


def test_skipped_videos_are_all_named_and_few_are_logged(folder, capfd):
    missing = [f"cat/{number}.mkv" for number in range(5000)]
    (folder / "list.csv").write_text("".join(f"{path},cat\n" for path in ["cat/a.mkv", *missing]))
    with opened(Dataset, folder, files=[], manifest="list.csv", on_error="skip") as data:
        skipped = data.list_skipped_videos()
        assert [each.path for each in skipped] == missing and data.skipped_videos == 5000
        assert all("no such file" in each.cause for each in skipped)
    log = capfd.readouterr().err
    assert "cat/0.mkv" in log and "count=4980" in log and len(log) < 10_000


def test_a_private_daemon_ends_with_a_trainer_that_is_killed(folder):
    script = f"""
import streamd_client, sys
data = streamd_client.Dataset("d", config={str(configure(folder))!r}, binary={str(STREAMD)!r})
print(next(iter(data)).seq, flush=True)
sys.stdin.read()"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script], cwd=Path(__file__).parents[1], **pipes) as trainer:
        assert trainer.stdout.readline() == b"0\n" and list(folder.glob("*.ring"))
        trainer.kill()
        trainer.stderr.read()  # which ends when the daemon does
    assert not list(folder.glob("*.ring"))


@pytest.fixture
def cluster(folder, daemon):
    """Starts daemons that serve the dataset on one server."""
    url, started = daemon(rate=1, more={"shm": "/dev/shm"}).url, []

    def start(**keys):
        log = folder / f"{len(started)}.log"
        config = configure(folder, f"{len(started)}.json", {"nats": {"url": url}, "http": "off"}, **keys)
        with log.open("w") as file:
            started.append(subprocess.Popen([STREAMD, "run", config], stderr=file))
        found = eventually(lambda: re.search(r"fingerprint=(\w+)", log.read_text()))
        started[-1].fingerprint = found[1]
        return started[-1]

    start.url = url
    yield start
    for each in started:
        each.kill()
        each.wait()


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP, signal.SIGTERM])
def test_a_daemon_that_fails_within_an_epoch_loses_no_batch(cluster, fate, caplog):
    first = cluster()
    with Dataset("d", url=cluster.url) as data:
        data.set_epoch(0)
        whole, batches = names(data), iter(data)
        begun = names(itertools.islice(batches, 2))
        cluster(seed=1)
        first.send_signal(fate)
        cluster(workers=3)
        assert begun + names(batches) == whole
    assert re.search(r"refusing a daemon with another fingerprint.*differ in config", caplog.text)


def test_daemons_that_differ_are_not_mixed(cluster, folder):
    with pytest.raises(ConnectionError, match="no daemon has answered on streamd.datasets.d"):
        Dataset("d", url=cluster.url, timeout=1)
    first, second = cluster(), cluster(files="cat/*.mkv")
    with pytest.raises(DatasetError, match="two fingerprints.*differ in files"):
        eventually(lambda: Dataset("d", url=cluster.url).close())
    with Dataset("d", url=cluster.url, fingerprint=second.fingerprint, timeout=1) as data:
        assert data.classes == ["cat"] and data.fingerprint == second.fingerprint != first.fingerprint
        second.kill()
        second.wait()
        with pytest.raises(DatasetError, match="no daemon has the dataset's fingerprint"):
            list(data)
