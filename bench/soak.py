"""An hour's frames through `sonar`, `run` and `gateway`, in less time: `python -m bench.soak`."""

import time
from argparse import ArgumentParser

from bench.harness.clip import plain_clip
from bench.harness.processes import map_process, usage
from bench.harness.vehicle import Vehicle
from edge.client import Client, Proposals, Status
from edge.util.terminal import show_table
from edge.util.timing import p50_p99_ms
from export.script import run_script

_PARTS = 6


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=54_000)
    parser.add_argument("--haste", type=float, default=4, help="times the sonar's own pace (default: 4)")
    options = parser.parse_args()
    topics = ["proposals", "status", "contacts", "track", "mosaic"]
    with (
        Vehicle(plain_clip(900), options.haste) as vehicle,
        Client(vehicle.gateway, topics, gateway=True) as client,
    ):
        processes = {"gateway": vehicle.boot("gateway").pid, "run": vehicle.boot("run", "--threads=1").pid}
        while vehicle.running() and not isinstance(status := client.receive(0.2), Status):
            pass
        processes |= {"map": map_process(processes["run"]), "sonar": vehicle.boot("sonar").pid}
        for part in range(1, _PARTS + 1):
            delays = []
            while vehicle.running() and vehicle.emulator.frames < options.frames * part / _PARTS:
                if isinstance(message := client.receive(0.2), Proposals):
                    delays.append(time.time() - message.due)
                status = message if isinstance(message, Status) else status
            assert isinstance(status, Status) and status.sonar
            counts = f"{status.dropped} dropped, {status.shed} shed, {status.sonar.unrecorded} not recorded"
            rows = {
                "Sonar to client": "p50 {:.1f} ms, p99 {:.1f} ms".format(*p50_p99_ms(delays)),
                "So far": f"{counts}, {status.contacts} contacts, fault: {status.fault}",
                "Memory, open files": "; ".join(f"{name} {usage(pid)}" for name, pid in processes.items()),
            }
            show_table(f"Simulated frames to {vehicle.emulator.frames}", rows)


if __name__ == "__main__":
    run_script(main)
