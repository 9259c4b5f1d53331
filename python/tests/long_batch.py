"""These need PyTorch, so `make test-long` runs them."""

import pytest
import torch
from streamd_client.torch import Dataset
from torch.utils.data import DataLoader
from videos import film, opened

pytestmark = pytest.mark.filterwarnings("ignore:This DataLoader will create", "ignore:.*fork")

SIZED = {"random_short_side": {"range": [6, 30]}}
OUTPUTS = {"half": [SIZED, {"to_dtype": "bfloat16"}], "words": {"every": 2, "pipeline": [{"to_dtype": "uint16"}]}}


def rows_of(batch):
    return [[row.float().tolist() for row in batch[name]] for name in OUTPUTS]


@pytest.mark.parametrize("keys", [{"ragged": True}, {"batch_size": 1}])
def test_outputs_pass_through_workers_and_to_a_device(tmp_path, keys, monkeypatch):
    film(tmp_path)
    with opened(Dataset, tmp_path, outputs=OUTPUTS, **keys) as data:
        batches = list(data)
        data.set_epoch(0)
        assert list(map(rows_of, DataLoader(data, batch_size=None, num_workers=2))) == list(map(rows_of, batches))
    batch = batches[0]
    (half, words), labels = batch
    assert (half[0].dtype, words[0].dtype, labels.dtype) == (torch.bfloat16, torch.uint16, torch.int64)
    assert isinstance(half, list) == ("ragged" in keys) and (len(half[0]), len(words[0])) == (2, 1)
    assert (half[0][:, 0, 0, 0] // 4).tolist() == batch.samples[0].indices
    assert batch.map_boxes(0, [0, 0, 99, 99], output="words").tolist() == [[0, 0, 16, 12]]
    with pytest.raises(AttributeError, match="half"):
        _ = batch.image
    monkeypatch.setattr(torch.Tensor, "pin_memory", lambda each: each.to("meta"))  # which needs a GPU
    for moved in batch.to("meta"), batch.pin_memory():
        assert all(row.is_meta for name in OUTPUTS for row in moved[name]) and moved.labels.is_meta
        assert [row.shape for row in moved["half"]] == [row.shape for row in half]


def test_multi_hot_labels_suit_the_loss(tmp_path):
    film(tmp_path)
    (tmp_path / "m.csv").write_text("path,label\ncat/a.mkv,0 3\n")
    with opened(Dataset, tmp_path, files=[], manifest="m.csv", multi_label=True) as data:
        _, labels = next(iter(data))
    assert torch.nn.BCEWithLogitsLoss()(torch.tensor([[20.0, -20, -20, 20]] * 3), labels) < 1e-6
