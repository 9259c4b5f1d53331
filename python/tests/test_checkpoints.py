import itertools
import json
import shutil
from pathlib import Path

import pytest
from conftest import STREAMD
from record_checkpoints import rows
from streamd_client import Dataset

RELEASED = Path(__file__).parent / "testdata/released"
STORED = json.loads((RELEASED / "checkpoints.json").read_text())
SHUFFLED = STORED["shuffled"]["keys"]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED, tmp_path / "data"))
    return tmp_path / "data"


def opened(keys, **others):
    datasets = {"d": keys | {"cache": ".cache"}} | others
    return Dataset("d", config={"device": "cpu", "datasets": datasets}, binary=STREAMD)


def begun(keys):
    """Returns the state after two batches, and the rest of the epoch."""
    with opened(keys) as data:
        batches = iter(data)
        list(itertools.islice(batches, 2))
        return json.loads(json.dumps(data.state_dict())), rows(batches)


def resumed(keys, state):
    with opened(keys) as data:
        data.load_state_dict(state)
        return rows(data)


@pytest.mark.parametrize("name", ["frames", "shuffled", "augmented", "manifest"])
def test_a_released_checkpoint_goes_on_as_it_did(folder, name):
    case = STORED[name]
    assert resumed(case["keys"], case["state"]) == case["rest"] != []


@pytest.mark.parametrize(
    "name, advice, keys, first",
    [
        ("not shuffled", "set place to random", {"place": "random"}, 2),
        ("short", "set clip.short to skip", {"clip": {"frames": 4, "short": "skip"}}, 0),
    ],
)
def test_a_released_checkpoint_opens_where_a_default_has_changed(folder, caplog, name, advice, keys, first):
    case = STORED[name]
    with opened(case["keys"]) as data:
        data.set_epoch(case["state"]["epoch"])
        epoch = rows(data)
    assert resumed(case["keys"], case["state"]) == epoch[first:] and advice in caplog.text
    assert resumed(case["keys"] | keys, case["state"]) == case["rest"]
    with pytest.raises(ValueError, match="the config differs"):
        resumed(case["keys"] | {"fps": 4}, case["state"])


def test_a_released_checkpoint_is_refused_for_other_videos(folder):
    Path("dog/short.mkv").unlink()
    stored, (present, _) = STORED["shuffled"]["state"], begun(SHUFFLED)
    assert present.keys() == stored.keys()  # which torch.distributed.checkpoint needs, to load one into the other
    with pytest.raises(ValueError, match="the videos differ in number, names"):
        resumed(SHUFFLED, stored)


@pytest.mark.parametrize("way", ["pattern", "manifest", "one class"])
def test_a_checkpoint_survives_moving_the_videos(folder, way):
    def keys(root):
        if way != "manifest":
            return {"files": f"{root}/*/*.mkv" if way == "pattern" else f"{root}/*.mkv", "shuffle": True}
        (root / "list.csv").write_text(f"path,label\n{root}/cat/a.mkv,cat\n{root}/dog/b.mp4,dog\n")
        return {"manifest": root / "list.csv", "shuffle": True}

    shutil.copy("cat/a.mkv", folder)
    state, rest = begun(keys(folder))
    moved = folder.rename(folder.with_name("moved"))
    assert resumed(keys(moved), state) == [each.replace(str(folder), str(moved)) for each in rest]


def test_a_checkpoint_survives_another_datasets_class_that_moves_no_label(folder):
    keys = SHUFFLED | {"files": "{cat,dog}/*.{mkv,mp4}"}
    state, rest = begun(keys)
    shutil.copytree("cat", "eel")
    with opened(keys, val=SHUFFLED) as data:
        data.load_state_dict(state)
        assert data.classes == ["cat", "dog", "eel"] and rows(data) == rest


@pytest.mark.parametrize(
    "change, keys, words",
    [
        (None, {"clip": {"frames": 3, "stride": 1, "step": 6}}, "clip.stride was 2, and is 1"),
        (None, {"seed": 0, "fps": 5}, "seed was 5, and is 0; fps was not set, and is 5"),
        (None, {"pipeline": [{"flip": "vertical"}]}, "pipeline's stage . was not set, and is flip[^;]*"),
        (None, {"classes": ["dog", "cat"]}, "the classes have other names, .*; the videos have other labels"),
        (None, {"classes": ["cat", "dog", "eel"]}, "the number of classes was 2, and is 3"),
        (lambda: Path("dog/short.mkv").unlink(), {}, "the number of videos was 3, and is 2"),
        (lambda: Path("cat/a.mkv").rename("cat/z.mkv"), {}, "the videos have other names, or another order"),
        (lambda: shutil.copy("cat/a.mkv", "dog/short.mkv"), {}, "the videos have other content"),
    ],
)
def test_a_refusal_says_what_differs(folder, change, keys, words):
    state, _ = begun(SHUFFLED)
    assert len(json.dumps(state)) < 1000
    if change:
        change()
    with pytest.raises(ValueError, match=f"cannot be resumed: {words}; use set_epoch"):
        resumed(SHUFFLED | keys, state)
