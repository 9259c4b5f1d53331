import subprocess

import numpy as np
import pytest
from streamd_client import Dataset, Sample
from streamd_client._boxes import map_and_keep, map_boxes
from videos import opened

BLOB = [40, 4, 52, 12]
LETTERBOX = {"letterbox": {"width": 96, "height": 96, "fill": 0}}


@pytest.fixture
def folder(tmp_path):
    """Has a black video with one white box."""
    (tmp_path / "cat").mkdir()
    graph = "nullsrc=s=64x48:r=10:d=6,format=gray,geq=lum='255*between(X,40,51)*between(Y,4,11)'"
    command = ["ffmpeg", "-v", "error", "-f", "lavfi", "-i", graph, "-c:v", "ffv1", tmp_path / "cat/a.mkv"]
    subprocess.run(command, check=True)
    return tmp_path


def test_a_box_that_only_touches_the_edge_is_not_kept():
    sample = Sample("s", 0, 0, 100, 100, [1 / 3, 0, 100 / 3, 0, 1 / 3, 0])
    boxes = [[0, 0, 100 / 3, 9], [0, 0, 33.4, 9], [50, 9, 40, 0], [40, 0, 40, 9], [40, -9, 50, 0], [np.nan] * 4]
    mapped, kept = map_and_keep(boxes, sample, "nchw", (1, 3, 90, 90))
    assert kept.tolist() == [False, True, True, False, False, False]
    np.testing.assert_allclose(mapped, map_boxes(boxes, sample, "nchw", (1, 3, 90, 90)), atol=1e-5)
    mapped, kept = map_and_keep([], sample, "nchw", (1, 3, 90, 90))
    assert (mapped.shape, kept.shape, kept.dtype) == ((0, 4), (0,), bool)


def test_a_box_in_the_padding_is_not_kept(folder):
    with opened(Dataset, folder, pipeline=[{"crop": {"x": 0, "y": 16, "width": 48, "height": 16}}, LETTERBOX]) as data:
        batch = next(iter(data))
    boxes = [BLOB, [0, 10, 8, 20], [0, 32, 8, 40]]
    assert batch.map_boxes(0, boxes).tolist() == [[80, 8, 96, 24], [0, 20, 16, 40], [0, 64, 16, 80]]
    mapped, kept = batch.map_boxes(0, boxes, return_kept=True)
    assert kept.tolist() == [False, True, False] and mapped[1].tolist() == [0, 32, 16, 40]


def check_the_blob(images, map_row):
    """Holds each row's answer to its pixels, and returns the answers."""
    answers = []
    for row, clip in enumerate(images):
        (box,), (kept,) = map_row(row)
        ys, xs = np.nonzero(clip[0, :, :, 0] > 160)
        if len(xs):
            assert kept and (box[:2] - 2 <= [xs.min(), ys.min()]).all() and (box[2:] + 2 >= [xs.max(), ys.max()]).all()
        assert clip.any() or not kept
        answers.append(bool(kept))
    return answers


@pytest.mark.parametrize(
    "pipeline",
    [
        [{"random_crop": {"width": 24, "height": 40, "padding": 8}}],
        [{"random_crop": {"width": 40, "height": 30}}, {"random_crop": {"width": 80, "height": 80, "padding": 40}}],
        [{"random_affine": {"degrees": 180, "scale": [1.5, 2]}}, LETTERBOX],
        [{"random_crop": {"width": 30, "height": 30}}, {"random_affine": {"degrees": 180, "scale": [0.6, 0.7]}}],
    ],
)
def test_a_box_is_kept_if_the_image_shows_its_object(folder, pipeline):
    with opened(Dataset, folder, pipeline=pipeline, clip={"frames": 1}, batch_size=60) as data:
        batch = next(iter(data))
    answers = check_the_blob(batch.image, lambda row: batch.map_boxes(row, [BLOB], return_kept=True))
    assert 5 < sum(answers) < 55


def test_each_output_and_each_ragged_row_has_its_own_boxes(folder):
    outputs = {
        "whole": {"pipeline": [{"random_short_side": {"range": [40, 90]}}]},
        "part": {"pipeline": [{"random_crop": {"width": 24, "height": 40}}, LETTERBOX]},
    }
    with opened(Dataset, folder, outputs=outputs, ragged=True, clip={"frames": 1}, batch_size=30) as data:
        batch = next(iter(data))
    assert len({row.shape for row in batch["whole"]}) > 10
    assert all(
        check_the_blob(batch["whole"], lambda row: batch.map_boxes(row, [BLOB], output="whole", return_kept=True))
    )
    part = check_the_blob(batch["part"], lambda row: batch.map_boxes(row, [BLOB], output="part", return_kept=True))
    assert 3 < sum(part) < 27
