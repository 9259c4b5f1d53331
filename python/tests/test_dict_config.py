import os
import re
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from conftest import STREAMD
from streamd_client import Dataset, DatasetError
from videos import film, names, opened


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    film(tmp_path)
    monkeypatch.chdir(tmp_path)
    return tmp_path


def given(**keys):
    dataset = {"files": "*/*.mkv", "cache": Path(".cache")} | keys
    return Dataset("d", config={"device": "cpu", "datasets": {"d": dataset}}, binary=STREAMD)


def test_a_dict_equals_the_file(folder):
    keys = {"files": (Path("cat/*.mkv"), "dog/*.mkv"), "clip": {"frames": np.int64(2)}, "fps": Fraction(25, 2)}
    keys |= {"batch_size": np.array(3), "shuffle": np.True_, "track": None}
    keys["pipeline"] = ({"random_affine": {"degrees": 1e-5, "scale": np.array([0.9, 1.1], np.float32)}},)
    pipeline = [{"random_affine": {"degrees": 0.00001, "scale": [0.9, 1.1]}}]
    with given(**keys) as data, opened(Dataset, folder, fps=12.5, pipeline=pipeline) as filed:
        assert data.fingerprint == filed.fingerprint
        assert np.array_equal(next(iter(data)).image, next(iter(filed)).image)
    with given(clip={"frames": 2}) as data:
        assert len(names(data)) == 20


def test_text_stays_text_and_off_the_command_line():
    classes = ["cat", "dog", "${HOME}", "$${", "no", "null", "007", "a: b # c", 'q"\\', "é😀", "“x”", "a\u2028b\xa0"]
    with given(classes=classes) as data:
        assert data.classes == classes
        assert not any("cat" in word for word in data._daemon.stop.peek()[2][0].args[1:])
    assert sorted(os.listdir()) == [".cache", "cat", "dog"]


@pytest.mark.parametrize(
    "keys, kind, words",
    [
        ({"shufle": True}, DatasetError, "['shufle']: unknown key; did you mean"),
        (
            {"pipeline": ["random_flip", {"crop": {"x": -1}}]},
            DatasetError,
            "['pipeline'][1]['crop']['x']: ",
        ),
        ({"fps": float("nan")}, DatasetError, "['fps']: fps must be a number"),
        ({"files": "none/*.mp4"}, DatasetError, ": pattern 1 of files matches no file"),
        ({"classes": {"cat", "dog"}}, TypeError, "['classes'] is of type set"),
    ],
)
def test_a_mistake_names_its_key(keys, kind, words):
    with pytest.raises(kind, match=re.escape("config['datasets']['d']" + words)):
        given(**keys)


def test_a_dict_that_is_too_large_is_refused():
    with pytest.raises(DatasetError, match="config: it is over the limit"):
        given(classes=["x" * 5_000_000])
