"""These need PyTorch and torchdata, so `make test-long` runs them."""

import copy
import gc
import itertools

import pytest
import torch
from streamd_client._shared import BatchFiles, find_held
from streamd_client._torch_loaders import watch_loaders
from streamd_client.torch import Dataset
from torch.utils.data import ChainDataset, DataLoader, dataloader
from torchdata.stateful_dataloader import StatefulDataLoader
from videos import film, names, opened

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork", "ignore:'set_vital'")

WORKERS = [
    {"num_workers": 0},
    {"num_workers": 3},
    {"num_workers": 2, "persistent_workers": True},
    {"num_workers": 2, "persistent_workers": True, "multiprocessing_context": "spawn"},
]


@pytest.fixture(scope="module", autouse=True)
def frozen():
    """A forked worker that collects PyTorch's own objects copies all their pages."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("torch")
    film(folder)
    return folder


@pytest.fixture
def data(folder):
    with opened(Dataset, folder) as data:
        yield data


def epoch(data, number):
    data.set_epoch(number)
    return names(data)


@pytest.mark.parametrize("workers", WORKERS)
def test_workers_change_nothing_and_prefetched_batches_are_not_counted(data, workers):
    twin = copy.deepcopy(data)
    want, loader = [epoch(twin, 0), epoch(twin, 1)], DataLoader(data, batch_size=None, **workers)
    assert len(loader) == 7
    if "multiprocessing_context" in workers:  # these are slow to start, so they show here that passes move on
        next(iter(loader))
        assert [names(loader), names(loader)] == want
    for number in 0, 1:
        data.set_epoch(number)
        assert names(loader) == want[number]
    for count in 1, 4, 7:
        data.set_epoch(0)
        first, state = names(itertools.islice(loader, count)), data.state_dict()
        assert state["batch"] == count
        data.set_epoch(5)
        data.load_state_dict(state)
        assert first + names(loader) == want[0]
        assert names(loader) == want[0]


@pytest.mark.parametrize("workers", WORKERS[:3])
def test_a_stateful_loader_resumes(data, folder, workers):
    want, loader = [epoch(data, 2), epoch(data, 3)], StatefulDataLoader(data, batch_size=None, **workers)
    data.set_epoch(2)
    for count in 1, 4, 8:
        first, state = names(itertools.islice(loader, count)), loader.state_dict()
        with opened(Dataset, folder) as fresh:
            resumed = StatefulDataLoader(fresh, batch_size=None, **workers)
            resumed.load_state_dict(state)
            if count <= len(data):
                fresh.set_epoch(2)
                assert first + names(resumed) == want[0]
            fresh.set_epoch(3)
            assert names(resumed) == want[1]
            del resumed


# With a batch_size of 7 there are three batches, which workers fetch all of for a peek.
@pytest.mark.parametrize("workers", [*WORKERS[:3], {"num_workers": 4}])
def test_whole_passes_move_on_and_peeks_do_not(folder, workers):
    with opened(Dataset, folder, batch_size=7) as data:
        loader = DataLoader(data, batch_size=None, **workers)
        next(iter(loader))
        passes = [list(loader), list(itertools.islice(loader, len(loader)))]
        names(passes[1][:1])
        state = data.state_dict()
        assert (data.epoch, state["epoch"], state["batch"]) == (2, 2, 0)
        names(itertools.islice(loader, 2))
        data.load_state_dict(data.state_dict())
        passes += [list(loader), list(loader)]
        assert [names(each) for each in passes] == [epoch(data, 0), epoch(data, 1), epoch(data, 2)[2:], epoch(data, 3)]


def test_a_dataset_inside_another_moves_on(data):
    loader = DataLoader(ChainDataset([data]), batch_size=None, num_workers=2, persistent_workers=True)
    assert [names(loader) for _ in range(3)] == [epoch(data, number) for number in range(3)]


def test_uneven_ranks_with_fewer_batches_than_workers_keep_to_one_epoch(folder):
    for rank, length in (0, 3), (8, 2):
        with opened(Dataset, folder, {"rank": rank, "world_size": 9}, batch_size=1, remainder="uneven") as data:
            loader = DataLoader(data, batch_size=None, num_workers=3, persistent_workers=rank > 0)
            passes = [names(itertools.islice(loader, 2)), names(loader)]
            assert passes == [epoch(data, 0)[:2], epoch(data, 1)] and len(data) == length


def test_epochs_move_on_in_a_torch_without_the_private_iterator(data, monkeypatch):
    with monkeypatch.context() as patch:
        patch.delattr(dataloader, "_BaseDataLoaderIter")
        assert not watch_loaders()
    monkeypatch.setattr("streamd_client.torch._are_loaders_watched", False)
    monkeypatch.setattr(dataloader._BaseDataLoaderIter, "__next__", dataloader._BaseDataLoaderIter.__next__.__wrapped__)
    loader = DataLoader(data, batch_size=None, num_workers=2, multiprocessing_context="fork")
    assert [names(loader) for _ in range(2)] == [epoch(data, number) for number in range(2)]


def test_a_rank_with_no_batch_moves_on(folder):
    with opened(Dataset, folder, {"rank": 20, "world_size": 21}, remainder="uneven") as data:
        loader = DataLoader(data, batch_size=None, num_workers=2)
        assert list(loader) == list(loader) == [] and data.epoch == 2


@pytest.mark.parametrize("workers", WORKERS[:3])
def test_a_stateful_loader_resumes_without_set_epoch(data, folder, workers):
    loader = StatefulDataLoader(data, batch_size=None, **workers)
    list(loader)
    saved = [(names(itertools.islice(loader, count)), loader.state_dict()) for count in (4, 8)]
    want = epoch(data, 1) + epoch(data, 2)
    for (first, state), passes in zip(saved, (2, 1), strict=True):
        with opened(Dataset, folder) as fresh:
            resumed = StatefulDataLoader(fresh, batch_size=None, **workers)
            resumed.load_state_dict(state)
            assert first + [each for _ in range(passes) for each in names(resumed)] == want
            del resumed


def two_epochs(data):
    loader = DataLoader(data, batch_size=None, num_workers=2, persistent_workers=True, multiprocessing_context="fork")
    first = names(loader)
    data.set_epoch(1)
    return first, names(itertools.islice(loader, 3)), data.state_dict()["batch"]


def as_rank(data, results):
    results.put(two_epochs(data))


@pytest.mark.parametrize("way", ["deepcopy", "fork", "spawn"])
def test_a_copy_has_an_epoch_and_a_count_of_its_own(data, way):
    second, first = epoch(data, 1), epoch(data, 0)
    state = data.state_dict()
    if way == "deepcopy":
        got = two_epochs(copy.deepcopy(data))
    else:
        context = torch.multiprocessing.get_context(way)
        results = context.Queue()
        rank = context.Process(target=as_rank, args=(data, results))
        rank.start()
        got = results.get(timeout=120)
        rank.join()
    assert got == (first, second[:3], 3) and data.state_dict() == state


def test_a_batch_prints_its_shapes(data):
    batch = next(iter(data))
    assert repr(batch) == f"Batch(image={list(batch.image.shape)}, labels=[{len(batch.labels)}])"


def test_misuse_is_explained(data):
    with pytest.raises(NotImplementedError, match="use streamd_client.torch.Samples"):
        data[0]
    with pytest.raises(TypeError, match="batch_size=None"):
        next(iter(DataLoader(data)))
    next(iter(DataLoader(data, batch_size=None, num_workers=1, collate_fn=tuple)))
    with pytest.raises(RuntimeError, match="StatefulDataLoader"):
        data.state_dict()


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "int32"])
def test_tensors_have_the_pipelines_type(folder, dtype):
    with opened(Dataset, folder, shuffle=False, clip=None, pipeline=[{"to_dtype": dtype}]) as data:
        batch = next(iter(data)).to("cpu")
        assert batch.image.dtype == getattr(torch, dtype) and batch.labels.dtype == torch.int64
        assert batch.image.mul_(2)[:, 0, 0, 0].tolist() == [0, 8, 16] and not batch.padding.any()
        assert batch.map_boxes(0, torch.tensor([[1, 2, 30, 4]])).tolist() == [[1, 2, 16, 4]]
        boxes, kept = batch.map_boxes(0, torch.tensor([[1, 2, 30, 4], [20, 2, 30, 4]]), return_kept=True)
        assert kept.tolist() == [True, False] and boxes[kept].tolist() == [[1, 2, 16, 4]]
        assert [each.shape for each in batch.map_boxes(0, torch.empty(0, 4), return_kept=True)] == [(0, 4), (0,)]


def test_batches_from_workers_are_not_copied_and_stay_whole_when_kept(data):
    data.set_epoch(0)
    want = [batch.image.clone() for batch in data]
    loader = DataLoader(data, batch_size=None, num_workers=2)
    gc.collect()  # earlier batches count among those that are held
    kept = list(loader)
    in_place = [batch for batch in kept if find_held(batch.image.data_ptr())]
    assert 0 < len(in_place) <= BatchFiles.MAX_HELD < len(kept)  # so keeping them does not fill the shared memory
    data.set_epoch(1)
    assert len(list(loader)) == len(want)  # whose batches would overwrite any that had lost its lock
    data.close()
    assert all(torch.equal(batch.image, image) for batch, image in zip(kept, want, strict=True))
