"""DataLoaders with `transport: cuda`. PyTorch cannot use the test driver, so here its from_dlpack downloads."""

import os
from pathlib import Path

import pytest
import torch
from conftest import STREAMD_CUDA, enlarged
from gpu import Consumed, in_reader
from streamd_client.torch import Dataset, Samples
from torch.utils.data import DataLoader, Subset, get_worker_info
from videos import configure, film

RAGGED = {"ragged": True, "pipeline": [{"random_short_side": {"range": [6, 30]}}]}
taken = []


def download(array):
    assert not get_worker_info()
    tensor = Consumed(array)
    values = torch.from_numpy(tensor.download().copy()).view(tensor.shape)
    tensor.delete()
    taken.append(tensor.address)
    return values


def check_no_cuda(batch):
    assert "libcuda.so" not in Path("/proc/self/maps").read_text() or os.environ.get("TRAINER_HAS_CUDA")
    return batch


class Pairs(Subset):
    def __getitem__(self, index):
        return tuple(self.dataset[index])

    def __getitems__(self, indices):
        return [self[index] for index in indices]


def read_all(config, is_ragged):
    with Dataset("d", config=config) as data:
        passes = [list(DataLoader(data, batch_size=None, num_workers=2, collate_fn=check_no_cuda))]
        os.environ["TRAINER_HAS_CUDA"] = "1"
        for workers in 0, 2:
            data.set_epoch(0)
            passes.append(list(DataLoader(data, batch_size=None, num_workers=workers)))
    with Samples("d", config=config) as samples:
        for each in [samples] if is_ragged else [samples, Pairs(samples, range(len(samples)))]:
            samples.set_epoch(0)
            passes.append(list(DataLoader(each, batch_size=3, num_workers=2)))
        samples.set_epoch(0)
        passes.append(list(DataLoader(samples, batch_size=2, num_workers=1, collate_fn=reverse)))
    return [[([row.tolist() for row in images], labels.tolist()) for images, labels in each] for each in passes]


def reverse(items):
    return torch.utils.data.default_collate(items[::-1])


def compare(on_gpu, on_host, is_ragged, sees_gpu):
    torch.from_dlpack = download
    if not sees_gpu:
        os.environ["STREAMD_TEST_DRIVER_GPU"] = "1"
    assert read_all(on_gpu, is_ragged) == read_all(on_host, is_ragged)
    assert bool(taken) == sees_gpu


@pytest.mark.parametrize("keys, sees_gpu", [({}, True), (RAGGED, True), ({}, False)])
def test_workers_hand_batches_on_the_gpu_to_the_trainer(tmp_path, keys, sees_gpu):
    film(tmp_path)
    daemon = tmp_path / "daemon"
    daemon.write_text(f'#!/bin/sh\nunset STREAMD_TEST_DRIVER_GPU\nexec "{STREAMD_CUDA}" "$@"\n')
    daemon.chmod(0o700)
    more, keys = {"device": "cuda"}, {"pipeline": enlarged(8)} | keys
    configs = configure(tmp_path, "gpu.json", more, transport="cuda", **keys), configure(tmp_path, more=more, **keys)
    in_reader(compare, *configs, "ragged" in keys, sees_gpu, STREAMD_BIN=str(daemon))
