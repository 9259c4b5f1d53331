"""Says in words how a dataset differs from the one that a state was saved from."""

import json
from collections.abc import Mapping
from typing import Any

MAX_CHANGES = 12
# These are compared as the trainer has them, which may override the config.
OWN_KEYS = ("world_size", "seed", "batch_size")
# What the daemon has a digest of, and what it means if that differs.
ASPECTS = {
    "class_names": "the classes have other names, or another order",
    "names": "the videos have other names, or another order",
    "labels": "the videos have other labels",
    "times": "the videos have another start or end",
    "content": "the videos have other content",
}
OF_UNKNOWN_VIDEOS = (
    "the videos differ in number, names, classes, labels or content "
    "(a state from an earlier version does not say which, and counts the folder in an absolute name)"
)
OF_UNKNOWN_KEYS = "the config differs (a state from an earlier version does not say in which key)"
# The values with which batches are as before these keys were there.
FORMER = {"place": "random", "clip.short": "skip"}

State = Mapping[str, Any]


def changes(saved: State, now: State) -> list[str]:
    """Returns nothing if both have the same batches, wherever their videos lie."""
    found = [f"{key} was {saved[key]}, and is {now[key]}" for key in OWN_KEYS if saved[key] != now[key]]
    before, after = _summary(saved), _summary(now)
    if saved["files"] != now["files"]:
        found += _of_videos(before, after) if before and after else [OF_UNKNOWN_VIDEOS]
    if _digest(saved) != _digest(now) and not new_defaults(saved, now):
        found += _of_keys(before["keys"], after["keys"], found) if before and after else [OF_UNKNOWN_KEYS]
    if len(found) > MAX_CHANGES:
        found[MAX_CHANGES:] = [f"and {len(found) - MAX_CHANGES} more"]
    return found


def new_defaults(saved: State, now: State) -> dict[str, str]:
    """For a state of this config from before the keys were there, returns those that now give other batches."""
    after = _summary(now)
    if _summary(saved) or _digest(saved) == _digest(now) or _digest(saved) != after.get("written"):
        return {}
    return {key: value for key, value in FORMER.items() if key in after["keys"]}


def _digest(state: State) -> str:
    return str(state["config"]).partition(" ")[0]


def _summary(state: State) -> State:
    """Is empty for a state of an earlier version."""
    return dict(json.loads(state["config"].partition(" ")[2] or "{}"))


def _of_videos(before: State, after: State) -> list[str]:
    counted = [name for name in ("videos", "classes", "skipped_videos") if before[name] != after[name]]
    found = [f"the number of {name.replace('_', ' ')} was {before[name]}, and is {after[name]}" for name in counted]
    if "videos" in counted:
        return found
    differing = [name for name in ASPECTS if before[name] != after[name]]
    return found + [ASPECTS[name] for name in differing if name != "class_names" or "classes" not in counted]


def _of_keys(before: State, after: State, said: list[str]) -> list[str]:
    found = []
    for key in sorted({*before, *after}):
        if before.get(key) != after.get(key):
            unset = FORMER.get(key, "not set")
            found.append(f"{key} was {before.get(key, unset)}, and is {after.get(key, unset)}")
    return [each for each in found if each not in said] if found else ["the config differs"]
