"""These hold the random stages to torchvision, so `make test-long` runs them."""

import subprocess

import numpy as np
import pytest
import torch
from streamd_client import Dataset
from torchvision.transforms import v2
from torchvision.transforms.v2 import functional
from videos import opened

WIDTH, HEIGHT = 85, 64
MEAN, STD = [0.45, 0.4, 0.5], [0.225, 0.2, 0.25]
NORMALIZE = [{"to_dtype": {"dtype": "float32", "scale": True}}, {"normalize": {"mean": MEAN, "std": STD}}]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("noise")
    (folder / "cat").mkdir()
    source = ["-f", "rawvideo", "-pix_fmt", "rgb24", "-s", f"{WIDTH}x{HEIGHT}", "-i", "-"]
    command = ["ffmpeg", "-v", "error", *source, "-c:v", "ffv1", "-pix_fmt", "bgr0", folder / "cat/a.mkv"]
    subprocess.run(command, input=frames().permute(0, 2, 3, 1).numpy().tobytes(), check=True)
    return folder


def frames():
    return torch.randint(256, (8, 3, HEIGHT, WIDTH), dtype=torch.uint8, generator=torch.Generator().manual_seed(0))


def samples(folder, pipeline, count, batch_size=20):
    """Returns each clip as it was made, its source and its draws."""
    keys = {"pipeline": [*pipeline, {"layout": "ntchw"}], "per_video": count, "batch_size": batch_size}
    source = frames()
    with opened(Dataset, folder, **keys) as data:
        rows = [row for batch in data for row in zip(batch.image, batch.samples, strict=True)]
    return [(torch.from_numpy(clip), source[sample.indices], sample.drawn) for clip, sample in rows]


def place(drawn):
    return drawn["y"], drawn["x"], drawn["height"], drawn["width"]


def normalize(clip):
    return functional.normalize(functional.to_dtype(clip, torch.float32, scale=True), MEAN, STD)


@pytest.mark.parametrize("antialias", [False, True])
def test_a_short_side_and_a_crop(folder, antialias):
    scale = {"random_short_side": {"range": [40, 90], "antialias": antialias}}
    for got, clip, (size, crop) in samples(folder, [scale, {"random_crop": {"width": 36, "height": 32}}], 40):
        want = functional.resize(clip.float(), [size["height"]], antialias=antialias)
        assert want.shape[-1] == size["width"]
        assert (got - functional.crop(want, *place(crop))).abs().max() <= 1


def test_a_padded_crop(folder):
    keys = {"width": 100, "height": 50, "padding": [1, 2, 3, 4], "pad_if_needed": True, "fill": 7}
    theirs = v2.RandomCrop((50, 100), padding=[1, 2, 3, 4], pad_if_needed=True, fill=7)
    for got, clip, (drawn,) in samples(folder, [{"random_crop": keys}], 40):
        params = theirs.make_params([clip])
        params |= {"left": drawn["x"] + params["padding"][0], "top": drawn["y"] + params["padding"][1]}
        assert torch.equal(got, theirs.transform(clip, params))


def test_grayscale(folder):
    for got, clip, (drawn,) in samples(folder, [{"random_grayscale": 0.5}], 20):
        assert torch.equal(got, functional.rgb_to_grayscale(clip, 3) if drawn["gray"] else clip)
    for got, clip, _ in samples(folder, [*NORMALIZE, {"random_grayscale": 1}], 20):
        torch.testing.assert_close(got, functional.rgb_to_grayscale(normalize(clip), 3))


def test_erasing(folder):
    for got, clip, (drawn,) in samples(folder, [*NORMALIZE, {"random_erasing": {"value": [1, -2, 0.5]}}], 40):
        want = normalize(clip)
        if drawn["erased"]:
            want = functional.erase(want, *place(drawn), torch.tensor([1, -2, 0.5])[:, None, None])
        torch.testing.assert_close(got, want)


def test_erasing_with_noise(folder):
    noise = []
    for got, clip, (drawn,) in samples(folder, [*NORMALIZE, {"random_erasing": {"p": 1, "value": "random"}}], 20):
        patch = functional.crop(got[0], *place(drawn))
        torch.testing.assert_close(got, functional.erase(normalize(clip), *place(drawn), patch))
        noise += patch.flatten().tolist()
    assert_alike(noise, torch.randn(len(noise), generator=torch.Generator().manual_seed(0)))


def assert_alike(ours, theirs):
    """Kolmogorov and Smirnov's test, which one pair of equal distributions in a thousand fails."""
    ours, theirs = np.sort(ours), np.sort(theirs)
    both = np.concatenate([ours, theirs])
    gap = np.abs(ours.searchsorted(both, "right") / len(ours) - theirs.searchsorted(both, "right") / len(theirs)).max()
    assert gap < 1.95 * (1 / len(ours) + 1 / len(theirs)) ** 0.5


def test_the_draws_are_distributed_as_torchvisions(folder):
    count, sides, image = 3000, [30, 48, 56, 64], frames()[:1]
    pipeline = [
        "random_grayscale",
        "random_erasing",
        {"random_crop": {"width": WIDTH, "height": HEIGHT, "padding": [5, 9]}},
        {"random_short_side": {"min_size": sides, "max_size": 80}},
        {"center_crop": {"width": 8, "height": 8}},
    ]
    grays, erasures, crops, sizes = zip(*(drawn for _, _, drawn in samples(folder, pipeline, count, 100)), strict=True)
    torch.manual_seed(0)

    def theirs(transform):
        return [transform.make_params([image]) for _ in range(count)]

    assert abs(np.mean([each["gray"] for each in grays]) - v2.RandomGrayscale().p) < 0.02
    assert abs(np.mean([each["erased"] for each in erasures]) - v2.RandomErasing().p) < 0.03
    want = [each for each in theirs(v2.RandomErasing()) if each["v"] is not None]
    for key, their_key in ("x", "j"), ("y", "i"), ("width", "w"), ("height", "h"):
        assert_alike([each[key] for each in erasures if each["erased"]], [each[their_key] for each in want])
    want = theirs(v2.RandomCrop((HEIGHT, WIDTH), padding=[5, 9]))
    assert_alike([each["x"] + 5 for each in crops], [each["left"] for each in want])
    assert_alike([each["y"] + 9 for each in crops], [each["top"] for each in want])
    want = theirs(v2.RandomShortestSize(sides, 80))
    for axis, key in enumerate(["height", "width"]):
        assert_alike([each[key] for each in sizes], [each["size"][axis] for each in want])
