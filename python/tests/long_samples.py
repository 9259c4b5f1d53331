"""These need PyTorch, so `make test-long` runs them."""

import pytest
import torch
from streamd_client.torch import Batch, Dataset, Samples
from torch.utils.data import ConcatDataset, DataLoader, DistributedSampler, Subset, WeightedRandomSampler
from videos import film, names, opened

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")

RANDOM = {"shuffle": False, "pipeline": [{"random_affine": {"degrees": 90}}]}
WORKERS = [
    {"num_workers": 0},
    {"num_workers": 3},
    {"num_workers": 2, "persistent_workers": True},
    {"num_workers": 2, "persistent_workers": True, "multiprocessing_context": "spawn"},
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    film(folder)
    return folder


def draws(batches):
    return [tuple(each.to_source) for batch in batches for each in batch.samples]


@pytest.mark.parametrize("workers", WORKERS)
def test_each_pass_draws_anew_and_set_epoch_repeats_one(folder, workers):
    with opened(Dataset, folder, **RANDOM) as whole, opened(Samples, folder, **RANDOM) as data:
        order = list(range(20))
        loader = DataLoader(data, batch_size=4, sampler=order, **workers)
        passes = [draws(loader) for _ in range(3)]
        assert passes[0] == draws(whole) and len(set().union(*passes)) == 60
        whole.set_epoch(7)
        data.set_epoch(7)
        assert draws(loader) == draws(whole)
        order[:] = [5] * 20
        repeated = []
        for _ in range(2):
            data.set_epoch(7)
            repeated.append(draws(loader))
        assert repeated[0] == repeated[1] and len(set(repeated[0])) == 21 - max(workers["num_workers"], 1)


def test_weighted_passes_with_new_workers_draw_anew(folder):
    with opened(Samples, folder, **RANDOM) as data:
        loader = DataLoader(data, batch_size=2, sampler=WeightedRandomSampler([1, 1, 1], 4), num_workers=2)
        passes = [set(draws(loader)) for _ in range(3)]
        assert len(set().union(*passes)) == len(passes[0]) + 8


def test_samplers_choose_the_samples(folder):
    with opened(Samples, folder) as data:
        every = [(path, index) for path in ("cat/a.mkv", "dog/b.mkv") for index in range(0, 20, 2)]
        for sampler in [DistributedSampler(data, 3, rank) for rank in range(3)]:
            loader = DataLoader(data, batch_size=4, sampler=sampler, num_workers=sampler.rank)
            assert [each for batch in names(loader) for each in batch] == [every[i] for i in sampler]
        for clips, labels in DataLoader(data, batch_size=8, sampler=WeightedRandomSampler(data.labels, 32)):
            assert clips.shape == (8, 2, 12, 16, 3) and labels.dtype == torch.int64 and labels.tolist() == [1] * 8
        assert names(DataLoader(Subset(data, [11, 2]), batch_size=2)) == [[every[11], every[2]]]
        assert names(DataLoader(ConcatDataset([data, data]), batch_size=2, sampler=[31, 2])) == [[every[11], every[2]]]
        mixed = ConcatDataset([data, [(data[0].image, torch.tensor(9))]])
        [(_, labels)] = DataLoader(mixed, batch_size=2, sampler=[11, 20])
        assert labels.tolist() == [1, 9]
        [item] = DataLoader(data, batch_size=None, sampler=[11], num_workers=1)
        assert item.to("cpu").sample.indices == [2, 3] and torch.equal(item.to("cpu").image, data[11].image)
    with pytest.raises(TypeError, match="DataLoader"):
        opened(Samples, folder, {"batch_size": 2})


@pytest.mark.parametrize("ragged", [False, True])
def test_crops_stay_an_axis_of_a_collated_batch(folder, ragged):
    outputs = {"crops": {"pipeline": [{"three_crop": {"width": 12, "height": 12}}]}, "whole": {"pipeline": []}}
    with opened(Samples, folder, outputs=outputs, ragged=ragged) as data:
        for source in data, ConcatDataset([data]):
            [batch] = DataLoader(source, batch_size=2, sampler=[11, 2], num_workers=1)
            (crops, whole), labels = batch.to("cpu")
            assert isinstance(batch, Batch) and isinstance(whole, list) == ragged
            assert labels.tolist() == [1, 0] and batch.padding.tolist() == [False, False]
            assert (len(crops), len(crops[1]), crops[1][2].shape) == (2, 3, (2, 12, 12, 3))
            assert crops[1][2].max() == whole[1].max() == 20 and len(batch.samples) == 6
            assert batch.map_boxes(5, [[5, 1, 9, 2]], output="crops").tolist() == [[1, 1, 5, 2]]
