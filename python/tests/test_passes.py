import itertools

import pytest
from streamd_client import Dataset
from videos import film, names, opened


@pytest.fixture
def folder(tmp_path):
    film(tmp_path)
    return tmp_path


def chosen(data, epoch):
    data.set_epoch(epoch)
    return names(data)


def test_each_whole_pass_moves_on_until_set_epoch_is_called(folder):
    with opened(Dataset, folder) as data:
        next(iter(data))
        passes = [names(data), names(itertools.islice(data, len(data)))]
        assert data.epoch == 2 and data.state_dict()["batch"] == 0
        list(itertools.islice(data, len(data) - 1))
        assert data.epoch == 2
        passes.append(names(data))
        assert passes == [chosen(data, epoch) for epoch in range(3)] and passes[0] != passes[1] != passes[2]
        assert names(data) == passes[2] and data.epoch == 2


def test_a_loop_without_set_epoch_resumes(folder):
    with opened(Dataset, folder) as data, opened(Dataset, folder) as resumed:
        states, batches = [], []
        for _ in range(2):
            for batch in data:
                batches += names([batch])
                states.append(data.state_dict())
        for count, state in enumerate(states, 1):
            resumed.load_state_dict(state)
            assert [each for _ in range(resumed.epoch, 2) for each in names(resumed)] == batches[count:]


def test_a_loop_with_set_epoch_resumes(folder):
    def train(data):
        for epoch in range(data.epoch, 2):
            data.set_epoch(epoch)
            yield from ((names([batch]), data.state_dict()) for batch in data)

    with opened(Dataset, folder) as data:
        steps = list(train(data))
    for count in 3, len(data), len(data) + 1:
        with opened(Dataset, folder) as resumed:
            resumed.load_state_dict(steps[count - 1][1])
            assert list(train(resumed)) == steps[count:]


@pytest.mark.parametrize("world_size, lengths", [(3, [7, 6]), (21, [1, 0])])
def test_uneven_ranks_keep_to_one_epoch(folder, world_size, lengths):
    def rank(number):
        return opened(Dataset, folder, {"rank": number, "world_size": world_size}, batch_size=1, remainder="uneven")

    with rank(0) as first, rank(world_size - 1) as last:
        assert [len(first), len(last)] == lengths
        for data in first, last:
            list(itertools.islice(data, len(last) or 1))
            list(data)
            assert data.epoch == 2
        first.load_state_dict(last.state_dict())
        assert sum(len(list(first)) for _ in range(first.epoch, 3)) == len(first)
