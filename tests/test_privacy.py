"""No process leaves another's files in the user's folders, or tries to reach beyond this machine."""

import ipaddress
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.helpers import COMMAND, ROOT

# Each that can be run as `python -m NAME`, and each that names onnxruntime. `edge` itself is run whole.
MODULES = sorted(
    ".".join(path.relative_to(ROOT).with_suffix("").parts)
    for package in ("bench", "calib", "export")
    for path in (ROOT / package).rglob("*.py")
    if re.search(r"__main__|import.* onnxruntime", path.read_text())
)
# A process for each, forked once the slow imports that do not load onnxruntime are done.
IMPORT_EACH = """
import importlib, multiprocessing, sys, numba, onnx, scipy.signal, torch
assert not {"edge", "onnxruntime"} & set(sys.modules)
for name in sys.argv[1:]:
    child = multiprocessing.get_context("fork").Process(target=importlib.import_module, args=[name])
    child.start()
    child.join()
    assert child.exitcode == 0, name
"""


@pytest.fixture
def traces(tmp_path):
    """Runs a command with no network and an empty home. Gives the foreign files and addresses."""
    isolate = ["unshare", "--net", *["--map-root-user"] * bool(os.geteuid())]
    if not all(map(shutil.which, ("unshare", "strace", "ip"))) or subprocess.call([*isolate, "true"]):
        pytest.skip("this needs strace, iproute2, and leave to make a network namespace")
    home, log = tmp_path / "home", tmp_path / "calls"
    home.mkdir()

    def of(*command, **variables):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("XDG", "ORT"))}
        environment = inherited | {"HOME": str(home), "XDG_CACHE_HOME": str(home / "cache")} | variables
        with_loopback = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
        traced = ["strace", "-f", "--seccomp-bpf", "-e", "trace=connect,sendto,sendmsg,sendmmsg", "-o", log]
        done = subprocess.run(
            [*isolate, *with_loopback, *traced, *command], env=environment, cwd=ROOT, capture_output=True
        )
        assert done.returncode == 0, done.stderr.decode()
        files = [
            path
            for path in home.rglob("*")
            if path.is_file() and home / "cache/aris-edge" not in path.parents
        ]
        tried = re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', log.read_text())
        return files, [address for address in tried if not ipaddress.ip_address(address).is_loopback]

    return of


def test_a_file_and_an_attempt_to_connect_would_be_seen(traces, tmp_path):
    code = "import pathlib, socket; (pathlib.Path.home() / 'id').touch(); "
    code += "socket.socket().connect_ex(('192.0.2.1', 443))"  # reserved for examples, and there is no route
    assert traces(sys.executable, "-c", code) == ([tmp_path / "home/id"], ["192.0.2.1"])


@pytest.mark.parametrize("before", [{}, {"ORT_DISABLE_TELEMETRY": "0"}, {"ORT_DISABLE_TELEMETRY": ""}])
def test_telemetry_is_off_whatever_the_variable_held(traces, before):
    assert traces(sys.executable, "-c", "import edge.engines.cpu", **before) == ([], [])


def test_the_demo_and_its_child_processes_keep_to_themselves(traces, tmp_path):
    demo = ["demo", "--backend", "cpu", "--seconds", "2", "--out", tmp_path / "results"]
    assert traces(*COMMAND, *demo, ORT_DISABLE_TELEMETRY="0") == ([], [])


def test_so_does_a_survey_placed_on_the_earth(traces, tmp_path, recording):
    (settings := tmp_path / "settings.toml").write_text(
        "[georeference]\nlatitude_deg = 35.6\nlongitude_deg = 139.8\nheading_deg = 90\n"
    )
    process = ["process", recording, "--backend", "cpu", "--config", settings, "--out", tmp_path / "results"]
    assert traces(*COMMAND, *process, PROJ_NETWORK="ON") == ([], [])
    assert (tmp_path / "results/contacts.geojson").exists()


def test_so_does_each_benchmark_and_recipe_as_the_first_import(traces):
    pytest.importorskip("torch")
    assert {"bench.peers.stock_loop", "export.source", "export.recipes.boxes"} <= set(MODULES)
    assert traces(sys.executable, "-c", IMPORT_EACH, *MODULES) == ([], [])
