"""Lets onnxruntime load on an Arm board whose power mode has cores offline.

onnxruntime lists the cores from /sys/devices/system/cpu/present, and aborts unless they are all online and
numbered from 0 without a gap. It has no setting for this, and hiding that file takes privileges. So its
library is loaded from a copy in memory, in which that one path names a list that it can take. The list only
tells it the kinds of core: its threads still run on every core that is online.
"""

import ctypes
import os
import platform
from collections.abc import Sequence
from importlib.machinery import ExtensionFileLoader, ModuleSpec, PathFinder
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType

_PRESENT, _ONLINE = Path("/sys/devices/system/cpu/present"), Path("/sys/devices/system/cpu/online")
_LIBRARY = "onnxruntime.capi.onnxruntime_pybind11_state"
_MFD_CLOEXEC = 1


class OnnxruntimeFinder:
    """A finder for `sys.meta_path` that loads the patched copy of onnxruntime's library.

    It leaves every other import alone, and this one too when all cores are online.
    """

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name != _LIBRARY or not (cores := _cores_to_list()):
            return None
        spec = PathFinder.find_spec(name, path)
        if not (spec and spec.origin):
            return None
        installed = Path(spec.origin)
        # It looks for its other libraries beside itself, so the copy is linked to among links to those.
        self._folder = TemporaryDirectory(prefix="aris-edge-")
        for file in installed.parent.iterdir():
            original = _patched(file, cores) if file == installed else file
            Path(self._folder.name, file.name).symlink_to(original)
        copy = str(Path(self._folder.name, installed.name))
        return ModuleSpec(name, ExtensionFileLoader(name, copy), origin=copy)


def _cores_to_list() -> str | None:
    """The first run of online cores, such as 0-3 of 0-3,8-11, or None if onnxruntime needs no help."""
    if platform.machine() != "aarch64":
        return None
    try:
        present, online = _PRESENT.read_text().strip(), _ONLINE.read_text().strip()
    except OSError:  # then onnxruntime cannot read them either
        return None
    return None if online == present else online.partition(",")[0]


def _patched(library: Path, cores: str) -> Path:
    """A copy of the library that takes these cores for the present ones."""
    old, new = bytes(_PRESENT), bytes(_in_memory("cores", f"{cores}\n".encode())) + b"\0"
    # The old path's end stays, as a linker may have made another string share it.
    return _in_memory("onnxruntime", library.read_bytes().replace(old, new + old[len(new) :]))


def _in_memory(name: str, content: bytes) -> Path:
    """A file that only this process has, for as long as it lives."""
    # A temporary folder may forbid executing, and some builds of Python lack os.memfd_create.
    descriptor = ctypes.CDLL(None, use_errno=True).memfd_create(name.encode(), _MFD_CLOEXEC)
    if descriptor < 0:
        raise OSError(f"cannot load onnxruntime with cores offline: {os.strerror(ctypes.get_errno())}")
    path = Path(f"/proc/self/fd/{descriptor}")
    path.write_bytes(content)
    return path
