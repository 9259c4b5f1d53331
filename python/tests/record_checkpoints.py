"""Prints testdata/released/checkpoints.json. Run it in a copy of that folder, with a release's client and daemon."""

import itertools
import json
from pathlib import Path

from streamd_client import Dataset

ALL, LONG = "*/*.{mkv,mp4}", ["cat/a.mkv", "dog/b.mp4"]
RANDOM = ["random_flip", {"random_affine": {"degrees": 20, "translate": 0.1}}]
CASES = {
    "frames": {"files": ALL, "batch_size": 8},
    "shuffled": {"files": ALL, "clip": {"frames": 3, "stride": 2}, "shuffle": True, "seed": 5},
    "augmented": {"files": LONG, "clip": {"frames": 4}, "per_video": 3, "shuffle": True, "pipeline": RANDOM},
    "manifest": {"manifest": "list.csv", "clip": {"frames": 2}, "fps": 4, "shuffle": True},
    "not shuffled": {"files": LONG, "clip": {"frames": 4}, "per_video": 3},
    "short": {"files": ALL, "clip": {"frames": 4}, "per_video": 3, "shuffle": True},
}


def rows(batches):
    """Says what each row shows, but for the bytes, in which processors may differ."""
    samples = (sample for batch in batches for sample in batch.samples)
    return [f"{s.path} {s.label} {s.indices} {[round(n, 3) for n in s.to_source]}" for s in samples]


def record(keys):
    Path("config.json").write_text(json.dumps({"device": "cpu", "datasets": {"d": keys | {"cache": ".cache"}}}))
    with Dataset("d", config="config.json") as data:
        data.set_epoch(3)
        batches = iter(data)
        list(itertools.islice(batches, 2))
        return {"keys": keys, "state": data.state_dict(), "rest": rows(batches)}


if __name__ == "__main__":
    print("{\n" + ",\n".join(f'"{name}": {json.dumps(record(keys))}' for name, keys in CASES.items()) + "\n}")
