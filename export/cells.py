"""Exporting a fully convolutional network whose cells each draw a box. It keeps its freedom of size."""

import numpy as np

from edge.core.config import ProposalSettings
from edge.engines.cpu import CpuBackend, open_session, run_session
from edge.engines.graph import float_tensor
from edge.engines.model import Model
from edge.stages.fan import FAN_SHAPE, fan_image
from edge.stages.propose import Proposer
from edge.util.errors import UserError
from export.portable import check_buildable, simplified
from export.source import IMAGE, SourceModel
from export.trial_images import trial_pings
from export.wrapping import difference

_MULTIPLE = 32  # of the sizes that it is shown, as a feature pyramid needs
_OTHER_SIZE = (160, 224)


def free_cells(source: SourceModel) -> tuple[Model, np.ndarray, float] | None:
    """The model, its candidates in a trial image, and its difference from the source. None if the source
    is no such network, or takes only one size.
    """
    request = source.request
    frame = trial_pings()[0].frame
    if request.decode not in (None, "cells") or request.size or request.stretch or request.normalised_boxes:
        return None
    try:
        graph = source.graph(None)
        source.connect(graph, [IMAGE])
        output = graph.outputs[0].name
        if source.channels_last:
            output = graph.add("Transpose", output, perm=[0, 3, 1, 2])
        graph.inputs = [float_tensor(IMAGE, (1, 1, "H", "W"))]
        graph.outputs = [float_tensor(graph.add("Identity", output, name="cells"))]
        final = simplified(graph.to_onnx())
        session = open_session(final, 2, "it")

        def run(image: np.ndarray) -> np.ndarray:
            return run_session(session, {IMAGE: image[None, None].astype(np.float32)}, "it")[0]

        shapes = [run(np.zeros(size)).shape for size in (FAN_SHAPE, _OTHER_SIZE)]
    except UserError:
        return None
    grid = np.resize(shapes[0][-2:], 2).clip(1)  # whatever else it gives is refused below
    down, across = (FAN_SHAPE // grid).clip(1).tolist()
    expected_shapes = [(1, 5, rows / down, columns / across) for rows, columns in (FAN_SHAPE, _OTHER_SIZE)]
    if shapes != expected_shapes or not (request.polar or down == across):
        return None
    check_buildable(final)
    image = np.resize(fan_image(frame).image, source.size_or(FAN_SHAPE)) * np.float32(source.input_scale)
    expected = source.run(image)[0]
    gap = difference([run(image)], [expected.transpose(0, 3, 1, 2) if source.channels_last else expected])
    cell = {"polar_cell": (down, across)} if request.polar else {"stride": down}
    model = source.model(
        final, "cells", **cell, multiple=_MULTIPLE, labels=request.labels, consensus=request.consensus
    )
    propose = Proposer(CpuBackend(2), model, ProposalSettings())
    propose.select(propose.draw.from_host(frame), ProposalSettings())
    return model, propose.candidates(), gap
