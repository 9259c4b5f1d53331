"""A daemon that serves one dataset to this program alone."""

import contextlib
import json
import os
import shutil
import subprocess
import weakref
from collections.abc import Mapping
from typing import Any

from ._config import ConfigText
from ._daemons import DatasetError
from ._device_rings import after_batches

PathLike = str | os.PathLike[str]

STOP_TIME = 15.0


class PrivateDaemon:
    """It ends when it is stopped or dropped, and however this process dies."""

    def __init__(self, config: PathLike | Mapping[str, Any], dataset: str, binary: PathLike | None) -> None:
        program, environment = _find_program(binary)
        command = [program, "run", "--private", f"--dataset={dataset}", "--"]
        if not isinstance(config, Mapping):
            self._greet(self._launch([*command, os.fspath(config)], environment))
            return
        # A pipe keeps its secrets off the disk and the command line, and makes paths relative to the working folder.
        text = ConfigText(config)
        reading, writing = os.pipe()
        name = f"/dev/fd/{reading}"
        with contextlib.suppress(BrokenPipeError), open(writing, "wb") as pipe:  # then the daemon says why
            with open(reading, "rb"):
                process = self._launch([*command, name], environment, reading)
            pipe.write(text.encode())
        try:
            self._greet(process)
        except DatasetError as error:
            raise DatasetError(text.explain(str(error), name)) from None

    def _launch(self, command: list[str], environment: Mapping[str, str], *files: int) -> "subprocess.Popen[bytes]":
        # In a session of its own, it outlasts a Ctrl-C that the trainer catches.
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, start_new_session=True, pass_fds=files, env=environment
        )
        self.stop = weakref.finalize(self, _stop, process, os.getpid())
        return process

    def _greet(self, process: "subprocess.Popen[bytes]") -> None:
        try:
            assert process.stdout
            greeting = json.loads(process.stdout.readline() or "{}")
            if "url" not in greeting:
                raise DatasetError(greeting.get("error") or f"streamd exited with {process.wait()}; see its log")
        except BaseException:
            self.stop()
            raise
        self.url, self.token, self.prefix = greeting["url"], greeting["token"], greeting["prefix"]


def _find_program(binary: PathLike | None) -> tuple[str, Mapping[str, str]]:
    """Returns the program and the environment to start it in."""
    named = binary or os.environ.get("STREAMD_BIN")
    if not named:
        with contextlib.suppress(ImportError):
            from streamd_daemon import PROGRAM, environment

            return os.fspath(PROGRAM), environment()
    program = os.fspath(named or "streamd")
    if not shutil.which(program):
        remedy = "install the wheel of streamd-daemon, put streamd on PATH, or set binary= or $STREAMD_BIN"
        raise DatasetError(f"there is no program {program!r}; {remedy}")
    return program, os.environ


def _stop(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:
        after_batches(lambda: _terminate(process))


def _terminate(process: "subprocess.Popen[bytes]") -> None:
    with process:  # which closes the pipes, and waits
        process.terminate()
        try:
            process.wait(STOP_TIME)
        except subprocess.TimeoutExpired:
            process.kill()
