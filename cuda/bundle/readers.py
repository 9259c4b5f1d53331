"""Checks transport: cuda from a process other than the daemon.

usage: readers.py client|torch CHECK
"""

import contextlib
import itertools
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import streamd_client as streamd
from consumers import Client, Consumer, Torch, address_in
from daemons import HERE, running, write_config

SLOTS = 4
held_at_exit: list[object] = []
# Every value of frame n is n modulo 256.
COUNTER = {"source": "lavfi:nullsrc=s=64x64:r=100,format=gray,geq=lum='mod(N,256)'", "transport": "cuda"}
COUNTING = {"shm": {"slots": SLOTS}, "streams": {"s": COUNTER}}
HOARDER = """
import sys, streamd_client as streamd
kept = [each for each in streamd.subscribe("frames.s", url=sys.argv[1]) if isinstance(each.image, streamd.DeviceArray)]
"""


def is_on_gpu(message: Any) -> bool:
    return isinstance(message.image, streamd.DeviceArray)


def on_gpu(messages: Iterable[Any]) -> Iterator[Any]:
    """One that has come while all slots were held was fetched."""
    return filter(is_on_gpu, messages)


def number(message: Any) -> int:
    return int(message.samples[0].index) % 256


def subscribe(subject: str, url: str) -> Any:
    return contextlib.closing(streamd.subscribe(subject, url=url, timeout=30))


def pattern_clip(folder: str) -> str:
    subprocess.run([HERE / "clips.sh", folder], check=True)
    return f"{folder}/pattern-h264.mp4"


def values(consumer: Consumer, folder: str) -> None:
    boxed, dtypes = {"letterbox": {"width": 45, "height": 45}}, ("uint8", "float16", "bfloat16", "float32")
    outputs = {name: [boxed, {"to_dtype": name}, {"layout": "nchw"}] for name in dtypes}
    stream = {"source": pattern_clip(folder), "outputs": outputs}
    subprocess.run(["streamd", "export", write_config({"streams": {"s": stream}}, folder), "--out", folder], check=True)
    exported = {name: sorted(Path(folder, "s", name).iterdir()) for name in outputs}
    addresses: dict[str, list[int]] = {name: [] for name in outputs}
    config = {"shm": {"slots": SLOTS}, "streams": {"s": stream | {"loop": True, "transport": "cuda"}}}
    with running(config) as (_, url), subscribe("frames.s.>", url) as frames:
        while min(map(len, addresses.values())) < 3 * SLOTS:
            frame = next(on_gpu(frames))
            name = frame.subject.rpartition(".")[2]
            path = exported[name][frame.samples[0].index % len(exported[name])]
            tensor, want = consumer.take(frame.image), streamd.load(path).image
            addresses[name].append(consumer.address(tensor))
            assert consumer.address(tensor) == address_in(frame.image.__dlpack__()), "it is a copy"
            assert np.array_equal(consumer.values(tensor), want), f"it differs from {path}"
            assert np.array_equal(np.asarray(frame.image), want), f"its download differs from {path}"
    assert all(len(set(each)) <= SLOTS for each in addresses.values()), "they lie in more places than there are slots"


def queued_work(consumer: Consumer, _: str) -> None:
    with running(COUNTING) as (_daemon, url), subscribe("frames.s", url) as frames:
        for _turn in range(3):
            frame = next(on_gpu(frames))
            want, wait = number(frame), consumer.copy_late(consumer.take(frame.image))
            del frame
            for _frame in itertools.islice(frames, 4 * SLOTS):  # so the ring goes round
                pass
            assert (wait() == want).all(), "the slot was written again while work on it was queued"


def killed_reader(consumer: Consumer, _: str) -> None:
    with running(COUNTING) as (_daemon, url), subscribe("frames.s", url) as frames:
        next(on_gpu(frames))
        with subprocess.Popen([sys.executable, "-c", HOARDER, url]) as hoarder:
            try:
                fetched = 0
                while fetched < 20:  # in a row, so it holds all slots
                    assert hoarder.poll() is None, "the other reader has ended by itself"
                    fetched = 0 if is_on_gpu(next(frames)) else fetched + 1
            finally:
                hoarder.kill()
        for frame in itertools.islice(on_gpu(frames), 4 * SLOTS):
            assert (consumer.values(consumer.take(frame.image)) == number(frame)).all()


def daemon_ends(consumer: Consumer, _: str) -> None:
    for ending, code in (signal.SIGTERM, 0), (signal.SIGKILL, -signal.SIGKILL):
        with running(COUNTING) as (daemon, url), subscribe("frames.s", url) as frames:
            frame = next(each for each in on_gpu(frames) if number(each))  # cleared memory would pass for frame 0
            tensor = consumer.take(frame.image)
            daemon.send_signal(ending)
            assert daemon.wait() == code, f"the daemon has ended with {daemon.returncode}"
            assert (consumer.values(tensor) == number(frame)).all(), f"the tensor has changed after {ending.name}"
            held_at_exit.append(tensor)


def serve(consumer: Consumer, _: str) -> None:
    def model(request: Any) -> Any:
        if not is_on_gpu(request):
            raise ValueError("the request was fetched")
        return {"brightest": consumer.brightest(consumer.take(request.image))}

    with running({"streams": {"s": COUNTER | {"pipeline": [{"detect": "models.m"}]}}}) as (_daemon, url):
        threading.Thread(target=streamd.serve, args=("models.m", model), kwargs={"url": url}, daemon=True).start()
        with subscribe("detections.s", url) as results:
            for result in itertools.islice(results, 50):
                assert result.tensors["brightest"].item() == number(result), "the model has seen another frame"


def datasets(folder: str) -> dict[str, Any]:
    """The same one with each transport."""
    keys = {"files": pattern_clip(folder), "clip": {"frames": 3}, "per_video": 24, "batch_size": 2, "shuffle": True}
    keys |= {"pipeline": [{"resize": {"width": 45, "height": 31}}]}
    return {"datasets": {transport: keys | {"transport": transport} for transport in ("inline", "cuda")}}


def batches(consumer: Consumer, folder: str) -> None:
    with running(datasets(folder)) as (_, url):
        kept = list(streamd.Dataset("cuda", url=url))  # more than there are slots
        for got, want in zip(kept, streamd.Dataset("inline", url=url), strict=True):
            assert is_on_gpu(got), "a batch was fetched"
            assert np.array_equal(consumer.values(consumer.take(got.image)), want.image)


def workers(consumer: Consumer, folder: str) -> None:
    from streamd_client.torch import Dataset, Samples
    from torch.utils.data import DataLoader

    spawned = {"num_workers": 2, "multiprocessing_context": "spawn", "pin_memory": True}
    cases: list[tuple[Any, int | None, dict[str, Any]]] = []
    cases += [(Dataset, None, {}), (Dataset, None, {"num_workers": 2}), (Dataset, None, spawned)]
    cases += [(Samples, 4, {}), (Samples, 4, {"num_workers": 2})]
    with running(datasets(folder)) as (_, url):
        for kind, size, options in cases:
            print(kind.__name__, options)
            loader = DataLoader(kind("cuda", url=url), batch_size=size, **options)
            for got, want in zip(loader, DataLoader(kind("inline", url=url), batch_size=size), strict=True):
                assert got.image.is_cuda, "a batch was fetched"
                assert np.array_equal(consumer.values(got.image), want.image.numpy()), "a batch differs"


def graph_capture(consumer: Consumer, _: str) -> None:
    import torch

    with running(COUNTING) as (_daemon, url), subscribe("frames.s", url) as frames:
        ones, graph = torch.ones(8, device="cuda"), torch.cuda.CUDAGraph()
        twos = ones + ones  # loads the kernel
        tensor = consumer.take(next(on_gpu(frames)).image)
        with torch.cuda.graph(graph):
            twos = ones + ones
            del tensor
            for _frame in itertools.islice(frames, 20):
                pass
        graph.replay()
        assert twos.sum().item() == 16, "the graph has not run"
        next(on_gpu(frames))  # so the slots have come back


if __name__ == "__main__":
    checks = values, queued_work, killed_reader, daemon_ends, serve, batches, workers, graph_capture
    check = next(each for each in checks if each.__name__ == sys.argv[2])
    with tempfile.TemporaryDirectory() as scratch:
        check(Torch() if sys.argv[1] == "torch" else Client(), scratch)
