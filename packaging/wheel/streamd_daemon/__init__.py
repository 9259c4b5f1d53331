"""The streamd program with its libraries, and the command that starts it."""

import os
import signal
import sys
from pathlib import Path

PROGRAM = Path(__file__).absolute().with_name("bin") / "streamd"
_SITE = PROGRAM.parents[2]


def environment() -> dict[str, str]:
    """Returns this process's environment, with what the program needs to find the ONNX Runtime that pip installed."""
    # The rest of sys.path may be the working folder, or a script's.
    sites = [path for path in sys.path if os.path.basename(path) in ("site-packages", "dist-packages")]
    variables = {**os.environ, "STREAMD_SITE_PACKAGES": os.pathsep.join([str(_SITE), *sites])}
    # NVIDIA's wheels keep CUDA and cuDNN where the loader would not look for them.
    if (_SITE / "onnxruntime/capi/libonnxruntime_providers_cuda.so").exists():
        folders = [os.environ.get("LD_LIBRARY_PATH"), *map(str, sorted(_SITE.glob("nvidia/*/lib")))]
        variables["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    return variables


def main() -> None:
    """Replaces this process with the program, which so gets its id and its signals."""
    for number in signal.SIGPIPE, signal.SIGXFSZ:  # Python ignores these, and the program would inherit that
        signal.signal(number, signal.SIG_DFL)
    os.execve(PROGRAM, [str(PROGRAM), *sys.argv[1:]], environment())
