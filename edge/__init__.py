"""Perception for ARIS imaging sonars. `edge.client` is the public interface; other modules may change."""

import os
import sys

from edge.util.online_cores import OnnxruntimeFinder

__version__ = "0.7.0"

# Both must come before onnxruntime loads. Only this package imports it, so here they always do.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
sys.meta_path.insert(0, OnnxruntimeFinder())
