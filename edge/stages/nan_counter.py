"""Noticing that a network gave NaN or infinity, as FP16 can on some frames only."""

import numpy as np

from edge.engines import Backend


class NanCounter:
    """Counts the frames in which a kernel met NaN or infinity in a network's output."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._buffer = backend, backend.buffer(1, np.int32)
        self.flag = self._buffer.view((1,))  # for a kernel to raise
        self.frames = 0  # in which it was raised

    def wait(self) -> None:
        """Finish the back end's work, and count this frame if the flag is up."""
        flag = self._buffer.download((1,))
        self._backend.wait()
        if flag[0]:
            self.frames += 1
            self._buffer.upload(np.zeros(1, np.int32))
