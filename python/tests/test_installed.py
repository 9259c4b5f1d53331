"""The package of the daemon's wheel, around a script that says how it was started."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).parents[2]
COMMAND = "from streamd_daemon import main; main()"


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


@pytest.fixture
def site(tmp_path):
    site = tmp_path / "a target"
    shutil.copytree(CHECKOUT / "packaging/wheel/streamd_daemon", site / "streamd_daemon")
    return site


def python(site, code, *arguments, **variables):
    path = os.pathsep.join([str(site), str(CHECKOUT / "python"), "."])
    command = [sys.executable, "-c", code, *arguments]
    environment = {"PYTHONPATH": path, "PATH": os.defpath} | variables
    return subprocess.Popen(command, env=environment, cwd=site.parent, stdout=subprocess.PIPE, text=True)


def test_the_command_becomes_the_program(site):
    script(site / "streamd_daemon/bin/streamd", 'printf "%s\\n" $$ "$@"; grep SigIgn /proc/$$/status; exit 3')
    process = python(site, COMMAND, "a b", "")
    *said, ignored = process.communicate()[0].splitlines()
    assert said == [str(process.pid), "a b", ""]
    assert process.returncode == 3
    for number in signal.SIGPIPE, signal.SIGXFSZ:
        assert not int(ignored.split()[1], 16) >> (number - 1) & 1


def test_only_folders_of_packages_are_searched_for_onnx_runtime(site):
    script(site / "streamd_daemon/bin/streamd", 'printf %s "$STREAMD_SITE_PACKAGES"')
    own, *others = python(site, COMMAND, STREAMD_SITE_PACKAGES="/inherited").communicate()[0].split(":")
    assert own == str(site)
    assert others and all(other.endswith("-packages") for other in others)


@pytest.mark.parametrize("before", ["", "/users"])
def test_nvidias_wheels_are_found_only_for_the_gpu_package(site, before):
    script(site / "streamd_daemon/bin/streamd", 'printf %s "$LD_LIBRARY_PATH"')
    (site / "nvidia/cudnn/lib").mkdir(parents=True)
    assert python(site, COMMAND, LD_LIBRARY_PATH=before).communicate()[0] == before
    script(site / "onnxruntime/capi/libonnxruntime_providers_cuda.so", "")
    after = f"{before}:{site}/nvidia/cudnn/lib".lstrip(":")
    assert python(site, COMMAND, LD_LIBRARY_PATH=before).communicate()[0] == after


def test_which_program_a_private_daemon_is(site):
    def named(path, name):
        return str(script(path, f"""echo '{{"error": "{name}"}}'"""))

    code = """import sys, streamd_client
try:
    streamd_client.Dataset("d", config="c.yaml", binary=sys.argv[1] or None)
except streamd_client.DatasetError as error:
    print(error, end="")"""

    def started(binary, variable, path):
        return python(site, code, binary, STREAMD_BIN=variable, PATH=path).communicate()[0]

    binary, variable = named(site / "a", "binary"), named(site / "b", "variable")
    named(site / "streamd_daemon/bin/streamd", "pip")
    path = os.path.dirname(named(site / "path/streamd", "path"))
    assert started(binary, variable, path) == "binary"
    assert started("", variable, path) == "variable"
    assert started("", "", path) == "pip"
    shutil.rmtree(site / "streamd_daemon")
    assert started("", "", path) == "path"
    assert "install the wheel of streamd-daemon" in started("", "", str(site))


def test_the_examples_turn_telemetry_off_before_onnx_runtime_starts(site):
    (site / "onnxruntime.py").write_text("import os; print(os.getenv('ORT_DISABLE_TELEMETRY')); raise SystemExit")
    examples = [path for path in CHECKOUT.glob("examples/*/*.py") if "import onnxruntime" in path.read_text()]
    assert examples
    for example in examples:
        assert python(site, example.read_text()).communicate()[0] == "1\n", example
