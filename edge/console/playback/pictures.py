"""Drawing played frames, raw or denoised."""

import threading
from pathlib import Path

from msgspec.structs import replace

from edge.console.playback.answers import FanPicture
from edge.core.config import ModelSettings, Settings
from edge.core.frame import Frame
from edge.core.tiles import jpeg
from edge.stages.view import detailed_fan
from edge.util.errors import UserError
from edge.util.terminal import printable

_JPEG_QUALITY = 85  # more than on a dive, as these cross no tether


def fan_picture(frame: Frame, note: str | None = None) -> FanPicture:
    fan = detailed_fan(frame)
    return FanPicture(jpeg(fan.image, _JPEG_QUALITY), fan.metres_per_px, fan.top, note)


class DenoisedPictures:
    """Runs the survey's denoiser on the CPU, or else the bundled one. Any thread may use it."""

    def __init__(self, settings: Settings) -> None:
        from edge.engines.cpu import CpuBackend  # raw frames need not wait for these
        from edge.engines.roles import DENOISER
        from edge.validation.choice import ready_stage

        self._backend, self._lock, self._note = CpuBackend(threads=1), threading.Lock(), None
        model, precision = settings.denoise.model, settings.denoise.precision
        own = ModelSettings(model, precision if precision in self._backend.precisions else "auto")
        try:
            if model and not Path(model).is_file():
                raise UserError("it is not there")
            self._denoise = ready_stage(self._backend, DENOISER, replace(settings, denoise=own))
        except (UserError, OSError) as error:
            self._denoise = ready_stage(self._backend, DENOISER, replace(settings, denoise=ModelSettings()))
            self._note = printable(f"Denoised with the bundled model, as {model} cannot be used: {error}")

    def __call__(self, frame: Frame) -> FanPicture:
        with self._lock:
            denoised = self._denoise(frame)
        return fan_picture(denoised, self._note)

    def close(self) -> None:
        with self._lock:
            self._backend.close()
