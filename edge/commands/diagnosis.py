"""What is wrong with this installation, and how to mend it."""

import grp
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import closing
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from edge.core.config import Settings, SonarSettings
from edge.engines import Backend, open_backend
from edge.engines.cache import cache_folder
from edge.engines.roles import ROLES
from edge.sonar.cabling import missing_address
from edge.sonar.network import CENSUS, Beacons
from edge.util import hardware
from edge.util.errors import UserError
from edge.validation.choice import CHECKS, START_UP_FRAMES, ready_stage, stored_record
from edge.validation.samples import simulated_samples

SYSTEM_PACKAGES = Path("/usr/lib")
_GPU_GROUPS = ("video", "render")
_REINSTALL = 'in a clone, with nvcc on the PATH, run `pip install ".[gpu]"`'


class Finding(NamedTuple):
    """The result of one of `doctor`'s checks."""

    subject: str
    state: str
    fix: str | None = None  # set when it is a failure


def findings(settings: Settings) -> Iterator[Finding]:
    """Run each check in turn. Engines are tried only once all that they stand on is sound."""
    asked = settings.engine.backend
    wants_gpu = asked == "tensorrt" or (asked == "auto" and hardware.hints_at_gpu())
    basics = [_cache(), *(_gpu_stack() if wants_gpu else [Finding("GPU", "not asked for, or none is here")])]
    yield _sonar_network(settings.sonar)
    yield from basics
    if any(finding.fix for finding in basics):
        return
    try:
        backend = open_backend(settings.engine)
    except UserError as error:
        fix = "numba-cuda must use the board's own CUDA: uninstall any `cuda-toolkit` or `nvidia-*` wheel of "
        yield Finding("CUDA", str(error.__cause__ or error), fix + "another version, or set CUDA_HOME")
        return
    with closing(backend):
        yield Finding("Back end", backend.name)
        if backend.builds:
            yield Finding("CUDA kernels", "each gives its CPU form's results")
        yield from _engines(backend, settings)


def _sonar_network(settings: SonarSettings) -> Finding:
    heard = [settings.address] if settings.address else _addresses_heard(settings)
    lacks = map(missing_address, heard) if heard else [missing_address(None)]
    if lack := next(filter(None, lacks), None):
        add = "sudo nmcli connection add type ethernet con-name aris ifname PORT ipv4.method link-local"
        fix = f"run `{add} connection.autoconnect-priority 10`, with the sonar's Ethernet port for PORT"
        return Finding("Sonar network", lack, fix)
    if heard:
        return Finding("Sonar network", f"no address is lacking for a sonar at {', '.join(heard)}")
    state = "no sonar is heard. A directly cabled one needs a link-local address here"
    return Finding("Sonar network", state)


def _addresses_heard(settings: SonarSettings) -> list[str]:
    try:
        beacons = Beacons(settings)
    except UserError:  # another program has the port to itself
        return []
    with beacons.socket:
        time.sleep(CENSUS)
        return [sonar.address for sonar in beacons.candidates()]


def _cache() -> Finding:
    folder = cache_folder()
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        return Finding("Cache", f"{folder}: {error.strerror}", "set XDG_CACHE_HOME to a folder of your own")
    return Finding("Cache", str(folder))


def _gpu_stack() -> Iterator[Finding]:
    obstacle, jetson = hardware.driver_obstacle(), hardware.is_jetson()
    if jetson:
        yield _groups()
        mode = hardware.power_mode()
        advice = "" if not mode or mode.startswith("MAXN") else ". `sudo nvpmodel -m` can choose a faster one"
        yield Finding("Power mode", f"{mode or 'nvpmodel does not say'}{advice}")
    remedy = "run `sudo apt install nvidia-jetpack`" if jetson else "install NVIDIA's driver"
    fix = f"{remedy} and reboot. A container needs NVIDIA's runtime, and a service its access to devices"
    yield Finding("Driver", obstacle or "finds a GPU", fix if obstacle else None)
    yield _system_packages()
    tensorrt = _imported("TensorRT", "tensorrt", "tensorrt", remedy if jetson else _REINSTALL)
    if not tensorrt.fix and not (10, 3) <= tuple(map(int, re.findall(r"\d+", tensorrt.state)[:2])) < (12,):
        tensorrt = tensorrt._replace(fix="install TensorRT 10.3 to 11, which JetPack has from 6.1 on")
    yield tensorrt
    yield _imported("pycuda", "pycuda.driver", "pycuda", _REINSTALL)
    yield _imported("numba-cuda", "numba.cuda", "numba_cuda", _REINSTALL)


def _groups() -> Finding:
    own = {os.getegid(), *os.getgroups()}
    gpu_groups = [group for group in grp.getgrall() if group.gr_name in _GPU_GROUPS]
    lacking = [group.gr_name for group in gpu_groups if group.gr_gid not in own]
    if os.geteuid() == 0 or not lacking:
        return Finding("Groups", "this user may open the GPU")
    fix = f"run `sudo usermod -aG {','.join(lacking)} $USER`, and log in again"
    return Finding("Groups", f"this user is not in {' or '.join(lacking)}", fix)


def _system_packages() -> Finding:
    """JetPack installs TensorRT for the system's Python alone."""
    installed = next(SYSTEM_PACKAGES.glob("python3*/dist-packages/tensorrt"), None)
    if not installed or find_spec("tensorrt"):
        return Finding("System packages", "none that is needed is hidden")
    fix = "make the environment again with `/usr/bin/python3 -m venv --system-site-packages`"
    return Finding("System packages", f"this environment does not see {installed}", fix)


def _imported(subject: str, module: str, package: str, fix: str) -> Finding:
    """A broken CUDA library can crash whoever imports it, so another process does."""
    code = f"import {package} as p, {module}; print(getattr(p, 'VERSION_TEXT', None) or p.__version__)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, cwd="/")
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2] or f"importing it ends with status {done.returncode}"
        return Finding(subject, cause, fix)
    return Finding(subject, done.stdout.strip())


def _engines(backend: Backend, settings: Settings) -> Iterator[Finding]:
    samples = simulated_samples(START_UP_FRAMES)
    for role in ROLES:
        subject = role.name.capitalize()
        try:
            model, stage = role.model(settings), ready_stage(backend, role, settings)
            result = CHECKS[role](model, samples.items, settings).judge(stage)
        except UserError as error:
            fix = f"mend `model` or `precision` under [{role.section}]"
            yield Finding(subject, str(error), f"{fix}, or export and calibrate the model again")
            continue
        record = stored_record(backend, model)
        state = f"{stage.model}, on {samples}: {result.finding}"
        if record and record.power_mode != hardware.power_mode():
            state += f". It was timed in power mode {record.power_mode}: `aris-edge build` times it again"
        fix = "run `aris-edge build`, which keeps one that passes"
        yield Finding(subject, state, None if result.passed else fix)
