"""The units under systemd's own analyser, and the installer in a scratch root."""

import json
import re
import shutil
import subprocess
import sys
import zipfile
from ensurepip import __file__ as ensurepip_file
from pathlib import Path

import pytest

from tests.helpers import ROOT

SERVICES = [f"aris-edge-{name}.service" for name in ("sonar", "build", "run", "gateway")]
# Stands in for the product, so that these tests need no download. `.ci/check-install` installs the real one.
DOUBLE = """import pathlib, sys
def main():
    if sys.argv[1] == "keys":
        pathlib.Path(sys.argv[2]).mkdir()
    print(VERSION)
    return sys.argv[1] == "settings" and "mistake" in pathlib.Path(sys.argv[3]).read_text()
"""


def analysed(*arguments):
    if not shutil.which("systemd-analyze"):
        pytest.skip("systemd-analyze is not installed")
    return subprocess.run(["systemd-analyze", *map(str, arguments)], capture_output=True, text=True)


def test_the_units_verify_cleanly(tmp_path):
    units = shutil.copytree(ROOT / "systemd", tmp_path / "units")
    for unit in units.glob("*.service"):
        unit.write_text(unit.read_text().replace("/opt/aris-edge/bin/aris-edge", "/bin/true"))
    done = analysed("verify", *units.glob("*.service"), units / "aris-edge.target")
    assert (done.returncode, done.stdout + done.stderr) == (0, "")


@pytest.mark.parametrize("service", SERVICES)
def test_each_is_hardened_and_those_with_engines_can_reach_the_gpu(service):
    path = ROOT / "systemd" / service
    assert analysed("security", "--offline=true", "--threshold=30", path).returncode == 0
    checks = json.loads(analysed("security", "--offline=true", "--json=short", path).stdout)
    hiding = {each["name"] for each in checks if each["set"]} & {
        "PrivateDevices=",
        "ProtectClock=",
        "MemoryDenyWriteExecute=",
    }
    assert bool(hiding) == ("sonar" in service or "gateway" in service)


@pytest.mark.parametrize("service", ["aris-edge-build.service", "aris-edge-run.service"])
def test_those_that_use_the_gpu_start_after_the_power_mode_is_set(service):
    after = " ".join(re.findall(r"^After=(.*)", (ROOT / "systemd" / service).read_text(), re.MULTILINE))
    assert {"nvpmodel.service", "nv-load-display-modules.service"} <= set(after.split())


def bundle(folder, version):
    shutil.copytree(ROOT / "systemd", folder / "systemd")
    (folder / "wheels").mkdir()
    shutil.copy(next(Path(ensurepip_file).parent.glob("_bundled/pip-*.whl")), folder / "wheels")
    with zipfile.ZipFile(folder / f"wheels/aris_edge-{version}-py3-none-any.whl", "w") as wheel:
        wheel.writestr("double.py", f"VERSION = {version}\n{DOUBLE}")
        for name, content in {
            "METADATA": f"Metadata-Version: 2.1\nName: aris-edge\nVersion: {version}\n",
            "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
            "entry_points.txt": "[console_scripts]\naris-edge = double:main\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"aris_edge-{version}.dist-info/{name}", content)
    return folder / "systemd/install"


def test_install_upgrade_rollback_and_uninstall_keep_settings_and_data(tmp_path, monkeypatch):
    monkeypatch.setenv("PYTHON", sys.executable)
    root, (first, second) = tmp_path / "a root", (bundle(tmp_path / f"from {each}", each) for each in (1, 2))
    settings, recording = root / "etc/aris-edge.toml", root / "var/lib/aris-edge/recordings/a.aris"

    def after(script, *arguments, status=0):
        """The version that is then installed."""
        done = subprocess.run([script, *arguments, "--root", root], capture_output=True, text=True)
        assert done.returncode == status, done.stderr
        command = root / "opt/aris-edge/bin/aris-edge"
        return subprocess.check_output([command, "version"], text=True).strip() if command.exists() else None

    assert after(first, "rollback", status=1) is None
    assert after(first) == after(first) == "1"
    assert {*SERVICES, "aris-edge.target", "aris-edge-.service.d"} == {
        each.name for each in (root / "etc/systemd/system").iterdir()
    }
    recording.parent.mkdir(parents=True)
    recording.write_text("mine")
    settings.write_text("a mistake")
    assert after(second, status=1) == "1"
    settings.write_text("mine")
    assert after(second) == after(second) == "2"
    assert after(second, "rollback") == "1"
    assert after(second, "uninstall") is after(second, "uninstall") is None
    assert (settings.read_text(), recording.read_text(), (root / "etc/aris-edge-keys").is_dir()) == (
        "mine",
        "mine",
        True,
    )
    assert not any((root / "etc/systemd/system").iterdir())
