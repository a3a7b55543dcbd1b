"""The vehicle's processes on private ports, fed by an emulated sonar that goes to and fro over a seabed."""

import subprocess
import threading
from collections.abc import Callable
from contextlib import closing

from bench.harness.clip import Clip
from bench.harness.private import private_config
from bench.harness.thin_link import free_port
from edge.commands.launcher import Launcher
from edge.core.config import Settings, SonarSettings
from edge.core.frame import Frame
from edge.sonar.emulator import EmulatedSonar, Emulator
from edge.util.stopping import Stop

_DEFAULTS = Settings()
_HOST = "127.0.0.1"


class Vehicle(Launcher):
    """Starts a vehicle's commands against an emulated sonar, which sends a clip."""

    def __init__(self, clip: Clip, haste: float = 1.0, settings: Settings = _DEFAULTS) -> None:
        super().__init__()
        self.recordings, self.dives = self.folder / "recordings", self.folder / "dives"
        link = SonarSettings(address=_HOST, control=True, beacon_port=free_port(), command_port=free_port())
        self._config = private_config(self, settings, link)
        self.on_frame: Callable[[Frame], object] = id
        frames = clip.back_and_forth()

        def next_frame(_: object) -> Frame:
            self.on_frame(frame := next(frames))
            return frame

        haste *= clip.rate / link.frame_rate
        sonar = EmulatedSonar(3000, 1, _HOST, link.command_port, (_HOST, link.beacon_port), haste=haste)
        self.emulator = self.enter_context(closing(Emulator(sonar, next_frame)))
        stop = Stop()
        (thread := threading.Thread(target=self.emulator.serve, args=(stop,))).start()
        self.callback(thread.join)
        self.callback(setattr, stop, "requested", True)

    def boot(self, command: str, *arguments: str) -> subprocess.Popen:
        place = [f"--dives={self.dives}"] * (command == "run")
        return self.start(command, "--config", self._config, *place, *arguments)
