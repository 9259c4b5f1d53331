import shutil
import subprocess

import numpy as np
import pytest
from streamd_client import Dataset, DatasetError, Samples
from videos import film, opened

RANDOM = {"shuffle": False, "pipeline": [{"random_affine": {"degrees": 90}}]}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("samples")
    film(folder)
    return folder


def shown(clip):
    return [frame.max() // 4 for frame in clip]


def test_any_sample_and_any_frames_are_read(folder):
    with opened(Samples, folder) as data:
        assert len(data) == 20 and data.classes == ["cat", "dog"]
        assert data.labels.tolist() == [0] * 10 + [1] * 10 and data.paths == ["cat/a.mkv"] * 10 + ["dog/b.mkv"] * 10
        clip, label = data[-1]
        assert clip.shape == (2, 12, 16, 3) and shown(clip) == [18, 19] and label.shape == () and label == 1
        items = data.__getitems__([13, np.int64(2), 2])
        assert [(each.sample.path, shown(each.image)) for each in items] == [
            ("dog/b.mkv", [6, 7]),
            ("cat/a.mkv", [4, 5]),
            ("cat/a.mkv", [4, 5]),
        ]
        assert [label for _, label in data] == data.labels.tolist()
        assert shown(data.read("cat/a.mkv", indices=[0, 9, 4, 4])) == [0, 9, 4, 4]
        assert shown(data.read(folder / "dog/b.mkv", seconds=np.array([1.25, 0.3, 1.99]))) == [12, 3, 19]
        for index in 20, -21:
            with pytest.raises(IndexError, match=f"has 20 samples, so there is no sample {index}"):
                data[index]
        for path, frames, error, cause in [
            ("cat/a.mkv", {}, ValueError, "either indices= or seconds="),
            ("cat/a.mkv", {"indices": [0], "seconds": [0]}, ValueError, "either indices= or seconds="),
            ("cat/a.mkv", {"indices": range(4097)}, ValueError, "from 1 to 4096 frames"),
            ("cat/a.mkv", {"seconds": [np.nan]}, ValueError, "finite"),
            ("cat/a.mkv", {"indices": [0.5]}, TypeError, "integer"),
            ("cat/a.mkv", {"indices": [20]}, DatasetError, "from 0 to 19, so there is no frame 20"),
            ("config.json", {"indices": [0]}, DatasetError, 'has no video "config.json"'),
        ]:
            with pytest.raises(error, match=cause):
                data.read(path, **frames)
    assert shown(clip) == [18, 19]
    with pytest.raises(ValueError, match="closed"):
        data[0]


def test_a_first_reading_is_the_epochs_and_later_ones_draw_anew(folder):
    def readings():
        return [each.sample.to_source for each in [*data.__getitems__([3, 3, 4]), data[3], data[5]]]

    with opened(Dataset, folder, **RANDOM) as whole, opened(Samples, folder, **RANDOM) as data:
        seen = readings() + readings()
        for epoch in 2, 1:
            whole.set_epoch(epoch)
            data.set_epoch(epoch)
            want, got = [each.to_source for batch in whole for each in batch.samples], readings()
            assert got[::2] == want[3:6]
            data.set_epoch(epoch)
            assert readings() == got
            seen += got
        assert len({tuple(each) for each in seen}) == 20


def test_a_rank_does_not_repeat_anothers_draws_in_its_next_pass(folder):
    with (
        opened(Samples, folder, {"rank": 0, "world_size": 2}, **RANDOM) as first,
        opened(Samples, folder, {"rank": 1, "world_size": 2}, **RANDOM) as second,
    ):
        shares = [(first, [0, 1, 2]), (second, [3, 4, 5]), (first, [0, 4, 5]), (second, [3, 1, 2])]
        assert len({tuple(data[i].sample.to_source) for data, share in shares for i in share}) == 12


def test_an_item_has_its_own_crops_outputs_and_labels(folder):
    (folder / "m.txt").write_text("cat/a.mkv 0 2\ndog/b.mkv 1\n")
    outputs = {"crops": {"pipeline": [{"three_crop": {"width": 12, "height": 12}}]}, "whole": {"pipeline": []}}
    with opened(Samples, folder, files=[], manifest="m.txt", multi_label=True, outputs=outputs) as data:
        item = data.__getitems__([0, 11])[1]
        (crops, whole), label = item
        assert crops.shape == (3, 2, 12, 12, 3) and shown(crops[2]) == shown(whole) == [2, 3]
        assert label.tolist() == data.labels[11].tolist() == [0, 1, 0] and data.labels[0].tolist() == [1, 0, 1]
        assert [each.path for each in item.samples] == ["dog/b.mkv"] * 3 and len(item.outputs["whole"].samples) == 1
        assert item.map_boxes([[5, 1, 9, 2]], crop=2, output="crops").tolist() == [[1, 1, 5, 2]]
        assert [each.shape[-4] for each in data.read("cat/a.mkv", indices=[7, 1, 3])] == [3, 3]


@pytest.mark.parametrize("ragged", [False, True])
def test_samples_of_several_sizes_are_read_together(folder, tmp_path, ragged):
    shutil.copytree(folder / "cat", tmp_path / "cat")
    command = ["ffmpeg", "-v", "error", "-i", "a.mkv", "-vf", "scale=8:6", "-c:v", "ffv1", "b.mkv"]
    subprocess.run(command, cwd=tmp_path / "cat", check=True)
    with opened(Samples, tmp_path, batch_size=1, ragged=ragged) as data:
        clips = [clip for clip, _ in data.__getitems__([12, 3] * 40)]
        assert [(each.shape[2], shown(each)) for each in clips] == [(8, [4, 5]), (16, [6, 7])] * 40
