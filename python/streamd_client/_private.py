"""A daemon that serves one dataset to this program alone."""

import json
import os
import shutil
import subprocess
import weakref

from ._daemons import DatasetError

PathLike = str | os.PathLike[str]

STOP_TIME = 15.0


class PrivateDaemon:
    """It ends when it is stopped or dropped, and however this process dies."""

    def __init__(self, config: PathLike, dataset: str, binary: PathLike | None) -> None:
        program = os.fspath(binary or os.environ.get("STREAMD_BIN") or "streamd")
        if not shutil.which(program):
            raise DatasetError(f"there is no program {program!r}; put streamd on PATH, or set binary= or $STREAMD_BIN")
        command = [program, "run", "--private", f"--dataset={dataset}", "--", os.fspath(config)]
        # In a session of its own, it outlasts a Ctrl-C that the trainer catches.
        process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)
        self.stop = weakref.finalize(self, _stop, process, os.getpid())
        try:
            assert process.stdout
            greeting = json.loads(process.stdout.readline() or "{}")
            if "url" not in greeting:
                raise DatasetError(greeting.get("error") or f"streamd exited with {process.wait()}; see its log")
        except BaseException:
            self.stop()
            raise
        self.url, self.token, self.prefix = greeting["url"], greeting["token"], greeting["prefix"]


def _stop(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if os.getpid() == owner:
        with process:  # which closes the pipes, and waits
            process.terminate()
            try:
                process.wait(STOP_TIME)
            except subprocess.TimeoutExpired:
                process.kill()
