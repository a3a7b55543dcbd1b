"""The objectness network window by window, as published, against its FCN and the default proposer."""

from collections.abc import Callable
from functools import partial

import numpy as np

from bench.harness.figures import WindowFigures
from bench.harness.side_by_side import time_side_by_side
from bench.peers.stock import fan_cover
from edge.core.config import Settings
from edge.core.frame import Frame
from edge.engines import Engine
from edge.engines.cpu import CpuBackend, open_session
from edge.engines.model import BUNDLED, load_model, read_graph
from edge.engines.roles import PROPOSER
from edge.stages.candidates import windows as window_boxes
from edge.stages.fan import FAN_SHAPE, fan_image
from edge.stages.propose import Proposer
from export.fcn import compared, export_windows
from export.request import ExportOptions
from export.source import SourceModel

WINDOW_FORM = BUNDLED / "objectness.window.onnx"
_BATCHES = (16, 64, 256)


def time_windows(frames: list[Frame], threads: int) -> WindowFigures:
    fans = [fan_image(frame) for frame in frames]
    source = SourceModel.read(WINDOW_FORM, ExportOptions())
    fp32, int8 = export_windows(source).model, load_model(BUNDLED / "objectness.int8.onnx", "objectness")
    description = fp32.description
    session = open_session(read_graph(WINDOW_FORM), threads, source.name)
    in_fan = fan_cover(fans[0].table.fan_sums, window_boxes(description)) == 1

    def by_windows(batch: int, at: int) -> None:
        scaled = fans[at].image.astype(np.float32) * np.float32(description.input_scale)
        views = np.lib.stride_tricks.sliding_window_view(scaled, description.window)
        windows = views[:: description.stride, :: description.stride][in_fan][:, None]
        for start in range(0, len(windows), batch):
            session.run(None, {"image": windows[start : start + batch]})

    def in_one_pass(engine: Engine, at: int) -> None:
        engine.run(fans[at].image, scores)

    scores = np.empty(in_fan.shape, np.float32)
    backend = CpuBackend(threads)
    rule = Settings().proposals
    propose = Proposer(backend, PROPOSER.model(Settings()), rule)
    runners: dict[str, Callable] = {str(batch): partial(by_windows, batch) for batch in _BATCHES}
    runners["fp32"] = partial(in_one_pass, backend.load(fp32, FAN_SHAPE))
    runners["int8"] = partial(in_one_pass, backend.load(int8, FAN_SHAPE))
    runners["default"] = lambda at: propose.select(propose.draw.from_host(frames[at]), rule)
    times = time_side_by_side(runners, range(len(frames)))
    batch = min(_BATCHES, key=lambda size: times[str(size)])
    return WindowFigures(
        windows=int(in_fan.sum()),
        batch=batch,
        windows_ms=times[str(batch)],
        fcn_fp32_ms=times["fp32"],
        fcn_int8_ms=times["int8"],
        fp32_difference=float(np.ptp(compared(source, np.max, fp32, fans[0].image), axis=0).max()),
        default_proposer_ms=times["default"],
        default_proposer_steps="resampling and NMS",
    )
