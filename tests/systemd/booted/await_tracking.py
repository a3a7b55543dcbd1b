"""Waits, as an operator's program would, until the gateway shows a dive being tracked and recorded."""

import sys
import time

from edge.client import Client, Status

PATIENCE = 240  # seconds: a release's first start compiles its kernels
FRAMES = 15


def is_sound(status):
    sonar = status.sonar
    streaming = sonar and sonar.state == "streaming" and sonar.in_control and sonar.recording
    return streaming and status.state == "tracking" and not status.fault


def main():
    deadline, first, status = time.monotonic() + PATIENCE, None, None
    with Client(topics=["status", "mosaic"], gateway=True, key="/etc/aris-edge-keys/operator.key") as client:
        while time.monotonic() < deadline:
            if not isinstance(message := client.receive(1), Status):
                continue
            status = message
            # The gateway may repeat what it heard before a kill, so only counts that grow are believed.
            if not is_sound(status):
                first = None
            elif not first or first.run != status.run or first.sonar.frames > status.sonar.frames:
                first = status
            elif client.map.tiles and (
                min(status.frames - first.frames, status.sonar.frames - first.sonar.frames) >= FRAMES
            ):
                return
    sys.exit(f"the dive is not being tracked. The last status was {status}")


if __name__ == "__main__":
    main()
