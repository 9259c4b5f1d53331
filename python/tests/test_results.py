import contextlib
import json
import random
import subprocess

import numpy as np
import pytest
import streamd_client as streamd
from conftest import COUNTER, STREAMD, enlarged
from streamd_client._message import parse
from streamd_client._outputs import encode_outputs
from streamd_client._rows import decode_masks
from streamd_client._safetensors import decode

FRAMES = 6


def detect(subject):
    return {"detect": {"subject": subject, "timeout": "1m"}}


def walker(request):
    """One person in a frame of 32×16, who crosses x = 7."""
    x = 2.0 * request.samples[0].index
    odd = np.array([[[np.nan, np.inf, -np.inf, 0.1]]], np.float16)
    return {"boxes": [[[x, 2, x + 10, 12]]], "scores": [[0.9]], "seq": odd, "tag": [[(1 << 53) + 1]]}


def segmenter(request):
    """Finds one object, whose mask is all of its box: the top left quarter of a tensor of 32×32."""
    head = np.zeros((1, 4 + 1 + 32, 21), np.float32)
    head[0, :6, 0] = 8, 8, 16, 16, 0.9, 1
    return [head, np.ones((1, 32, 8, 8), np.float32)]


MODELS = {
    "walker": walker,
    "segmenter": segmenter,
    "kinds": lambda request: np.tile(np.float32([0, 3]), (len(request.samples), 1)),
    "badges": lambda request: {"badge": "é", "sure": np.float32(0.5)},
}


def shop(encoding):
    masks = {"nms": {"format": "yolov8_seg", "names": ["hat"]}}
    kinds = {"classify": {"top": 2, "names": ["guest", "staff"]}}
    return [
        detect("models.walker"),
        {"nms": {"format": "boxes", "names": ["person"], "encoding": encoding}},
        "tracker",
        {"each_box": {"as": "kind", "when": "new_track", "pipeline": enlarged(8, detect("models.kinds"), kinds)}},
        {"each_box": {"as": "badge", "pipeline": enlarged(8, detect("models.badges"))}},
        {"each_box": {"as": "worn", "pipeline": enlarged(32, detect("models.segmenter"), masks)}},
        {"each_box": {"as": "face", "pipeline": ["jpeg"]}},
        {"each_box": {"pipeline": enlarged(4)}},
        {"zones": {"lines": {"door": [[7, 0], [7, 16]]}}},
    ]


def test_both_encodings_give_the_same_typed_fields(daemon, serving, tmp_path):
    url = daemon(pipeline=[detect("models.kinds")]).url  # whose requests let the model's thread end
    serving("models.*", lambda request: MODELS[request.subject.removeprefix("models.")](request), url)
    source = COUNTER.format(rate=10) + f",trim=end_frame={FRAMES},scale=32:16"
    pipelines = {"photo": ["jpeg"], "said": [detect("models.badges")]}
    for encoding in ("tensors", "json"):
        masks = {"nms": {"format": "yolov8_seg", "encoding": encoding}}
        pipelines[f"shop-{encoding}"] = shop(encoding)
        pipelines[f"masks-{encoding}"] = enlarged(32, detect("models.segmenter"), masks)
        pipelines[f"kinds-{encoding}"] = [detect("models.kinds"), {"classify": {"encoding": encoding}}]
    streams = {name: {"source": source, "pipeline": pipeline} for name, pipeline in pipelines.items()}
    streams["clip"] = {"source": source, "clip": {"frames": 2, "stride": 2}, "pipeline": []}
    (tmp_path / "export.json").write_text(json.dumps({"device": "cpu", "nats": {"url": url}, "streams": streams}))
    subprocess.run([STREAMD, "export", tmp_path / "export.json", "--out", tmp_path / "out"], check=True)
    results = {name: [streamd.load(path) for path in sorted((tmp_path / "out" / name).iterdir())] for name in streams}

    assert json.loads(results["said"][0].text) == {"badge": "é", "sure": 0.5}
    assert [file[:2] for file in results["photo"][0].jpeg] == [b"\xff\xd8"]
    clip = results["clip"][0]
    assert (clip.layout, clip.samples[0].indices, clip.image[0, :, 0, 0, 0].tolist()) == ("nthwc", [0, 2], [0, 2])
    assert clip.map_boxes(0, [[1, 1, 99, 99]]).tolist() == [[1, 1, 32, 16]]
    for name in ("shop", "masks", "kinds"):
        for plain, in_json in zip(results[f"{name}-tensors"], results[f"{name}-json"], strict=True):
            assert in_json.subject.endswith(".json") and plain.tensors.keys() == in_json.tensors.keys()
            for key, values in plain.tensors.items():
                np.testing.assert_array_equal(in_json.tensors[key], values, strict=True)
    for encoding in ("tensors", "json"):
        assert results[f"kinds-{encoding}"][0].classes.tolist() == [[1]]
        masked = results[f"masks-{encoding}"][0]
        assert masked.masks.shape == (1, 16, 32) and masked.masks[0, :7, :14].all() and not masked.masks[0, 9:].any()
        assert np.array_equal(masked.detections[0].mask, masked.masks[0])
        assert_shop(results[f"shop-{encoding}"])


def assert_shop(messages):
    assert [event for each in messages for event in each.zones] == [streamd.ZoneEvent("crossed", "door", 1, "left")]
    assert [names for each in messages for names in each.crops["kind"].names] == [["staff", "guest"]]
    [kind] = [person.crops["kind"] for each in messages for person in each.detections if "kind" in person.crops]
    assert (kind.name, kind.class_id, round(kind.score, 2)) == ("staff", 1, 0.95)
    last = messages[-1]
    [person] = last.detections
    assert (last.seq, last.ids.tolist(), person.id, person.name, person.mask) == (FRAMES - 1, [1], 1, "person", None)
    assert person.tensors["tag"] == (1 << 53) + 1 and np.isnan(person.tensors["seq"][0])
    assert last.crops["kind"].classes.shape == (0, 2) and last.crops["crop"].image.shape == (1, 4, 4, 3)
    assert last.crops["face"].jpeg == [person.crops["face"].jpeg] and person.crops["face"].jpeg[-2:] == b"\xff\xd9"
    assert json.loads(person.crops["badge"].text)["badge"] == "é"
    [hat] = person.crops["worn"].detections
    assert hat.name == "hat" and hat.box.tolist() == [10, 2, 15, 7] and hat.mask[3, 11] and not hat.mask[9, 11]


def test_only_what_cannot_be_tensors_is_json():
    def reply(outputs):
        return b"".join(encode_outputs(outputs))

    assert (reply("é"), reply(["a", 1, None]), reply([{"n": 1}])) == ("é".encode(), b'["a", 1, null]', b'[{"n": 1}]')
    for outputs in ({"0": [[1, 2]]}, [[[1, 2]]], np.array([[1, 2]])):
        assert decode(np.frombuffer(reply(outputs), np.uint8))[0]["0"].tolist() == [[1, 2]]
    with pytest.raises(TypeError, match="neither tensors .*'name'.* nor JSON .*ndarray"):
        reply({"boxes": np.zeros(4), "name": "cat"})
    with pytest.raises(TypeError, match="not an array of numbers"):
        reply(None)


def test_masks_are_decoded_column_by_column():
    r = np.random.default_rng(0)
    for _ in range(300):
        mask = r.random(r.integers(1, 6, 2)) < r.choice([0, 0.1, 0.5, 1])
        changes = np.flatnonzero(np.diff(mask.T.ravel(), prepend=False))
        runs = np.diff([0, *changes, mask.size]).astype(np.int32)
        assert np.array_equal(decode_masks([runs], *mask.shape[::-1])[0], mask)


@pytest.mark.parametrize("runs", [[], [5], [0, 7], [-1, 7], [(1 << 31) - 1, (1 << 31) - 1, 8]])
def test_run_lengths_must_add_up(runs):
    with pytest.raises(streamd.MessageError, match="do not add up"):
        decode_masks([np.array(runs, np.int32)], 3, 2)


def test_fuzzed_results_raise_only_our_errors():
    r, whole = random.Random(0), 0
    awkward = [None, -1, 0, 2, 1 << 40, 1.5, "", "int8", [], [0], [1, 1], [[1]], [1 << 40, 0], {}]
    values = {"boxes": [[0, 0, 1, 1]], "scores": [1], "classes": [0], "masks": [1, 5], "masks.lengths": [2]}
    values |= {"ids": [1], "a.rows": [0], "a.classes": [[1]]}
    sample = {"stream": "s", "index": 0, "pts_ns": 0, "width": 3, "height": 2, "to_source": [1, 0, 0, 0, 1, 0]}

    def vary(fields):
        return fields | ({r.choice(sorted(fields)): r.choice(awkward)} if r.random() < 0.15 else {})

    for _ in range(3000):
        varied = vary(values)
        described = {name: vary({"dtype": "int32", "shape": np.shape(each)}) for name, each in varied.items()}
        head = {"version": 1, "seq": 0, "layout": "nhwc", "color": "rgb", "samples": [vary(sample)], "names": ["a"]}
        head |= {"tensors": described, "crops": {"a": vary({"names": [["b"]], "text": ["c"]})}, "zones": []}
        with contextlib.suppress(streamd.MessageError):
            message = parse("s", np.frombuffer(json.dumps(vary(head) | varied).encode(), np.uint8), True)
            if "masks" in message.tensors:
                whole += len([(each.mask, [crop.name for crop in each.crops.values()]) for each in message.detections])
    assert 0 < whole < 3000
