import contextlib
import json
import random

import numpy as np
import pytest
import safetensors.numpy
from streamd_client import MessageError
from streamd_client._connection import parse_reference
from streamd_client._message import parse
from streamd_client._safetensors import encode

SAMPLE = {"stream": "s", "index": 0, "pts_ns": 0, "width": 1, "height": 1, "to_source": [1, 0, 0, 0, 1, 0]}
META = {
    "version": 1,
    "seq": 0,
    "layout": "nhwc",
    "color": "rgb",
    "samples": [SAMPLE | {"from_the_future": 1}],
}
ENTRY = {"dtype": "I16", "shape": [1, 2], "data_offsets": [0, 4]}
REFERENCE = {"length": 9, "fetch": "_INBOX.b", "path": "/p", "offset": 64, "generation": 1}
AWKWARD = [
    None,
    True,
    -1,
    0,
    3,
    1.5,
    1 << 49,
    1 << 70,
    "",
    "BF16",
    "a b",
    [],
    [0, 1 << 49, 1 << 49],
    [[1]],
    {},
]


def body(meta=META, entry=ENTRY):
    header = json.dumps({"__metadata__": {"streamd": json.dumps(meta)}, "image": entry}).encode()
    return len(header).to_bytes(8, "little") + header + bytes([1, 0, 2, 0])


def read(data, is_json=False):
    return parse("s", np.frombuffer(data, np.uint8), is_json)


def test_a_body_is_read():
    assert read(body()).image.tolist() == [[1, 2]]


def test_replies_are_safetensors_files():
    tensors = {"a": np.arange(3, dtype=np.uint8), "b": np.eye(2).T}
    loaded = safetensors.numpy.load(b"".join(encode(tensors)))
    assert all(np.array_equal(loaded[name], tensors[name]) for name in tensors)
    with pytest.raises(TypeError, match="not an array of numbers"):
        encode({"a": None})


@pytest.mark.parametrize(
    "data, cause",
    [
        (b"abc", "not a safetensors file"),
        ((1 << 40).to_bytes(8, "little") + b"{}", "claims"),
        ((10**6).to_bytes(8, "little") + b"[" * 10**6, "not JSON"),
        (body(entry=ENTRY | {"shape": [1 << 32, 1 << 32]}), "does not make"),
        (body(entry=ENTRY | {"shape": [2] + [1] * 32}), "no valid shape"),
        (body(META | {"version": 2}), "version 2"),
    ],
    ids=range(6),
)
def test_malformed_bodies_are_explained(data, cause):
    with pytest.raises(MessageError, match=cause):
        read(data)


@pytest.mark.parametrize(
    "kind, change, cause",
    [
        ("gpu", {}, "update"),
        ("fetch", {"length": 1 << 40}, "limit"),
        ("fetch", {"fetch": "$SYS.x"}, "subject"),
        ("fetch", {"fetch": "doors.open"}, "subject"),
        ("fetch", {"fetch": "streamd.events.gate"}, "subject"),
        ("shm", {"offset": 0}, "place"),
    ],
)
def test_malformed_references_are_explained(kind, change, cause):
    with pytest.raises(MessageError, match=cause):
        parse_reference(kind, json.dumps(REFERENCE | change).encode())


def test_fuzzed_input_raises_only_our_error():
    r, parsed = random.Random(0), 0

    def vary(fields):
        return fields | {key: r.choice(AWKWARD) for key in r.sample(sorted(fields), r.choice([0, 0, 1, 2]))}

    def scramble(data):
        at = r.randrange(len(data))
        return r.choice([data, data, data[:at], data[:at] + r.randbytes(1) + data[at + 1 :]])

    for _ in range(5000):
        found = vary(META | {"boxes": [[0, 0, 1, 1]], "scores": [1], "classes": [0]})
        with contextlib.suppress(MessageError):
            parsed += bool(read(scramble(body(vary(META), vary(ENTRY)))))
        with contextlib.suppress(MessageError):
            read(scramble(json.dumps(found).encode()), is_json=True)
        with contextlib.suppress(MessageError):
            parse_reference("shm", scramble(json.dumps(vary(REFERENCE)).encode()))
    assert 0 < parsed < 5000
