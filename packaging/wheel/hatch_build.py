"""Gives the daemon's wheel the client's version, its licences, and the tag of the glibc that it needs."""

import os
from pathlib import Path
from typing import Any

import tomllib
from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface


class Metadata(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        client = tomllib.loads(Path(os.environ["STREAMD_CLIENT"], "pyproject.toml").read_text())
        metadata["version"] = client["project"]["version"]
        # In a pattern of hatchling's, ** does not go down through folders.
        licences = sorted(str(path) for path in Path("licenses").rglob("*") if path.is_file())
        metadata["license-files"] = ["LICENSE", "NOTICE", *licences]


class Tag(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        major, minor = os.environ["STREAMD_GLIBC"].split(".")[:2]
        build_data["tag"] = f"py3-none-manylinux_{major}_{minor}_x86_64"
        build_data["pure_python"] = False
