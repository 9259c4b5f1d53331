import contextlib
import random
import subprocess

import numpy as np
import pytest
from conftest import STREAMD
from streamd_client import Dataset, MessageError, load
from streamd_client._message import parse
from streamd_client._rows import read_shapes
from videos import configure, film, opened

SLOW = {"frames": 2, "pipeline": [{"resize": {"width": 8, "height": 6}}, {"to_dtype": "bfloat16"}, {"layout": "nchw"}]}
PATHWAYS = {"clip": {"frames": 4}, "outputs": {"slow": SLOW, "fast": {}}}
RAGGED = {"ragged": True, "pipeline": [{"random_short_side": {"range": [6, 30]}}]}


@pytest.fixture
def folder(tmp_path):
    film(tmp_path)
    return tmp_path


def first_and_its_export(folder, **keys):
    with opened(Dataset, folder, **keys) as data:
        batch = next(iter(data))
    subprocess.run([STREAMD, "export", folder / "config.json", "--dataset=d", "--out", folder / "out"], check=True)
    return batch, load(folder / "out/d/00000000.safetensors")


def test_outputs_have_names_and_unpack_in_their_order(folder):
    batch, exported = first_and_its_export(folder, **PATHWAYS)
    (slow, fast), labels = batch
    assert (slow.shape, fast.shape, labels.shape) == ((3, 3, 2, 6, 8), (3, 4, 12, 16, 3), (3,))
    assert np.array_equal(fast, batch["fast"]) and np.array_equal(slow, exported["slow"])
    assert np.array_equal(slow[:, 0, :, 0, 0], fast[:, [0, 3], 0, 0, 0])
    assert [each.indices for each in batch.outputs["fast"].samples] == (fast[:, :, 0, 0, 0] // 4).tolist()
    assert [each.layout for each in batch.outputs.values()] == ["ncthw", "nthwc"] and exported.outputs == batch.outputs
    assert batch.map_boxes(0, [2, 2, 99, 4], output="slow").tolist() == [[1, 1, 8, 2]]
    assert batch.map_boxes(0, [2, 2, 99, 4], output="fast").tolist() == [[2, 2, 16, 4]]
    with pytest.raises(ValueError, match="slow"):
        batch.map_boxes(0, [2, 2, 4, 4])
    with pytest.raises(KeyError, match="only .'slow', 'fast'"):
        batch["quick"]
    report = subprocess.check_output([STREAMD, "check", configure(folder, **PATHWAYS)], text=True)
    assert "slow: bfloat16[3,3,2,6,8] ncthw" in report and "fast: uint8[3,4," in report


def test_ragged_rows_are_a_list(folder):
    batch, exported = first_and_its_export(folder, **RAGGED)
    clips, _ = batch
    assert isinstance(clips, list) and len({clip.shape for clip in clips}) > 1
    for row, (clip, again, sample) in enumerate(zip(clips, exported.image, batch.samples, strict=True)):
        assert np.array_equal(clip, again) and (clip[:, 0, 0, 0] // 4).tolist() == sample.indices
        assert batch.map_boxes(row, [0, 0, 99, 99]).tolist() == [[0, 0, clip.shape[2], clip.shape[1]]]


def test_several_labels_are_multi_hot_and_samples_say_their_row(folder):
    (folder / "m.csv").write_text("path,label,note\ncat/a.mkv,0 3,one\ndog/b.mkv,1,two\n")
    keys = {"files": [], "manifest": "m.csv", "multi_label": True, "shuffle": False, "per_video": 2}
    for batch in first_and_its_export(folder, **keys):
        assert batch.labels.dtype == np.float32 and batch.labels.tolist() == [[1, 0, 0, 1], [1, 0, 0, 1], [0, 1, 0, 0]]
        found = [(each.row, each.view, each.columns["note"]) for each in batch.samples]
        assert found == [(0, 0, "one"), (0, 1, "one"), (1, 0, "two")]


@pytest.mark.parametrize("shapes", [[[2, 2], [1, 1]], [[-2, -3]], [[1 << 30] * 3], [2, 3], [[]], [[6], [0]]])
def test_shapes_that_do_not_add_up_are_explained(shapes):
    with pytest.raises(MessageError, match="do not add up"):
        read_shapes({"a": np.zeros(6), "a.shapes": np.array(shapes, np.int32)}, "a")


def test_fuzzed_batches_raise_only_our_error(folder):
    (folder / "m.csv").write_text("path,label\ncat/a.mkv,0 3\n")
    keys = {"files": [], "manifest": "m.csv", "multi_label": True, "batch_size": 1, "ragged": True}
    first_and_its_export(folder, **keys | PATHWAYS)
    sound, draw = np.fromfile(folder / "out/d/00000000.safetensors", np.uint8), random.Random(1)
    header_end, read = 8 + int(sound[:8].view("<u8")[0]), 0
    for _ in range(3000):
        body = sound.copy()
        body[draw.randrange(8, header_end + 40)] = draw.choice(b"0123456789-.e[]{} ")  # the shapes follow the header
        with contextlib.suppress(MessageError):
            message = parse("", body, False)
            assert len(message.labels) == len(message.samples)
            read += all(len(message[name]) for name in message.tensors)
    assert 0 < read < 3000
