"""Runs the GPU back end on TensorRT's real bindings, with each call checked against their own signature.

The bindings import over empty libraries, so nothing can really be called. Usage: FOLDER_OF_BINDINGS.
"""

import os
import re
import subprocess
import sys
import tempfile
from contextlib import closing
from ctypes import CDLL
from pathlib import Path

import numpy as np
import pytest

from edge.core.config import Settings
from edge.engines.precision import in_precision
from edge.engines.roles import DENOISER, MATCHER
from edge.stages.fan import FAN_SHAPE
from edge.util.errors import UserError
from tests.doubles import stack

PLAIN = {"str": str, "int": int, "SupportsInt": int, "buffer": bytes, "Buffer": bytes}
answers = {
    "bool": True,
    "int": 1,
    "str": "a reason",
    "None": None,
    "IHostMemory": b"plan",
    "Dims": (1, 1, 8, 8),
}
called = set()


def import_bindings(folder):
    extension = next(folder.rglob("tensorrt.so"))
    needs = subprocess.check_output(["readelf", "--wide", "--dynamic", "--dyn-syms", extension], text=True)
    symbols = re.findall(r"UND (create\w+_INTERNAL|get\w*(?:Registry|Version)|initLibNv\w+)", needs)
    with tempfile.TemporaryDirectory() as scratch:
        for library in re.findall(r"\[(libnv\S+)\]", needs):
            command = ["cc", "-shared", "-xc", "-", f"-Wl,-soname,{library}", "-o", f"{scratch}/{library}"]
            subprocess.run(
                command,
                input="".join(f"int {name}() {{ return 0; }}" for name in symbols),
                text=True,
                check=True,
            )
            CDLL(f"{scratch}/{library}", os.RTLD_GLOBAL)
    sys.path.insert(0, str(folder))
    return __import__("tensorrt_bindings")


def result_type(method, arguments):
    """From the first of pybind11's documented signatures that takes these arguments."""
    for parameters, result in re.findall(r"\((?:self|arg0): [\w.]+(.*)\) -> ([\w.:]+)", method.__doc__):
        declared = re.findall(r", \w+: ([\w.]+)([^,]*)", parameters)
        required = sum("=" not in rest for _, rest in declared)
        pairs = zip(arguments, (name.rpartition(".")[2] for name, _ in declared), strict=False)
        if required <= len(arguments) <= len(declared) and all(is_a(*pair) for pair in pairs):
            # A class that is bound later goes by its C++ name.
            return result.rpartition(".")[2].replace("nvonnxparser::I", "")
    raise TypeError(f"no signature takes {arguments}: {method.__doc__}")


def is_a(argument, name):
    wanted = PLAIN.get(name) or getattr(real, name, ())
    return issubclass(argument.kind if isinstance(argument, Instance) else type(argument), wanted)


class Instance:
    def __init__(self, kind):
        vars(self)["kind"] = kind

    def __setattr__(self, name, value):
        called.add(f"{self.kind.__name__}.{name}")
        result_type(getattr(self.kind, name).fset, (value,))

    def __getattr__(self, name):
        member = getattr(self.kind, name)
        called.add(f"{self.kind.__name__}.{name}")
        if isinstance(member, property):
            return answers[result_type(member.fget, ())]

        def call(*arguments):
            result = result_type(member, arguments)
            return answers[result] if result in answers else Instance(getattr(real, result))

        return call


class Module:
    def __getattr__(self, name):
        if name not in ("Builder", "OnnxParser", "Runtime"):
            return getattr(real, name)
        return lambda *arguments: (
            result_type(getattr(real, name).__init__, arguments) and Instance(getattr(real, name))
        )


real = import_bindings(Path(sys.argv[1]))
gpu = stack.install(pytest.MonkeyPatch(), Module())
model = DENOISER.model(Settings())
with closing(gpu.GpuBackend()) as backend:
    for precision in ("int8", "fp16", "fp32"):
        engine = backend.load(in_precision(model, precision), (8, 8))
        engine.run(*(backend.buffer(64, kind).view((8, 8)) for kind in (np.uint8, np.float32)))
    answers["str"] = "normalisation_sub"  # each layer's name
    backend.load(MATCHER.model(Settings()), FAN_SHAPE)
    answers["bool"], answers["str"] = False, "a reason"
    with pytest.raises(UserError, match=r"cannot read .*: a reason"):
        backend.load(model, (16, 16))
with pytest.raises(TypeError):  # the check can fail
    Instance(real.IExecutionContext).set_tensor_address(0, "name")
print(real.__version__, *sorted(called))
