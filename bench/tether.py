"""A simulated dive through the gateway and thin links, in real time: `python -m bench.tether`."""

import threading
import time
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from itertools import pairwise
from pathlib import Path

import numpy as np

from bench.harness.thin_link import ThinLink, free_endpoint
from edge.client import Client, ContactUpdate, Proposals, Status, Tile
from edge.commands.launcher import Launcher
from edge.mapping.database import NAME, Database
from edge.messages.messages import Result, Stamp
from edge.messages.replica import Replica
from edge.simulator.dive import Dive
from edge.simulator.files import write_dive
from edge.stream.keys import make_keys
from edge.tether.journal import changes
from edge.util.terminal import show_table
from export.script import run_script

_CONSOLE_TOPICS = ("status", "proposals", "contacts", "track", "mosaic", "preview")
_THIN, _THINNEST, _DELAY = 256_000, 9_600, 0.1
_CUT, _PATIENCE = 30.0, 60.0


class Operator(threading.Thread):
    """A client with a key and the console's topics, on a link of its own."""

    def __init__(self, gateway: str, key: Path, bits_a_second: float) -> None:
        super().__init__(daemon=True)
        self.link = ThinLink(gateway, bits_a_second, _DELAY)
        self.client = Client(self.link.endpoint, _CONSOLE_TOPICS, gateway=True, key=key)
        self.heard: dict[type, list[tuple[float, Result]]] = defaultdict(list)
        self.age_errors: list[float] = []
        self.on_duty = True
        self.start()

    def run(self) -> None:
        with self.client, closing(self.link):
            while self.on_duty:
                if message := self.client.receive(0.1):
                    self.heard[type(message)].append((time.time(), message))
                    if isinstance(message, Proposals) and message.arrival:
                        self.age_errors.append(
                            (self.client.age(message) or 0) - (time.time() - message.arrival)
                        )

    def oldest(self, kind: type, since: float, until: float) -> float:
        """The most that its newest message of a kind had aged by the time that the next came."""
        heard = [
            (at, each.sent if isinstance(each, Status) else each.arrival or at)
            for at, each in self.heard[kind]
        ]
        return max(at - made for (_, made), (at, _) in pairwise(heard) if since < at < until)


def vehicles_map(folder: Path) -> Replica:
    replica, stamp = Replica(), Stamp(run="", index=None, time=None, arrival=None)
    with closing(Database(folder / NAME)) as survey:
        for _, message in changes(survey, b"mosaic", 0, 10**9, stamp):
            replica.update(message)
    return replica


def pictures(replica: Replica) -> dict:
    return {key: tile.png for key, tile in list(replica.tiles.items())}


def _seconds_until(done: Callable[[], bool]) -> float:
    start = time.monotonic()
    while not done() and time.monotonic() - start < _PATIENCE:
        time.sleep(0.05)
    return time.monotonic() - start if done() else np.inf


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=45)
    options = parser.parse_args()
    with Launcher() as launcher:
        write_dive(dive := Dive(round(options.seconds * 15), seed=71), launcher.folder / "dive.aris")
        vehicle_key, key = make_keys(launcher.folder)
        launcher.gateway, out = free_endpoint(), launcher.folder / "out"
        launcher.start_gateway("--key", vehicle_key)
        run = launcher.start_run("--out", out)
        thin, thinnest, severed = (
            Operator(launcher.gateway, key, rate) for rate in (_THIN, _THINNEST, _THIN)
        )
        with Client(launcher.results, ["contacts"]) as aboard:
            _seconds_until(lambda: all(each.heard[Status] for each in (thin, thinnest, severed)))
            launcher.start_replay(launcher.folder / "dive.aris")
            start = time.time()
            first_seen: dict[int, float] = {}
            while launcher.running() and run.returncode is None:
                severed.link.cut = time.time() - start > options.seconds - _CUT + 3
                if isinstance(message := aboard.receive(0.05), ContactUpdate):
                    first_seen.setdefault(message.contact.id, time.time())
        severed.link.cut, end, truth = False, time.time(), pictures(vehicles_map(out))
        operators = {
            "256 kbit/s": thin,
            "After a 30 s cut": severed,
            "Joining at the end": Operator(launcher.gateway, key, _THIN),
        }
        lacking = {
            name: sum(len(png) for at, png in truth.items() if pictures(each.client.map).get(at) != png)
            for name, each in operators.items()
        }
        _seconds_until(lambda: all(pictures(each.client.map) == truth for each in operators.values()))
        catching_up = dict.fromkeys(operators, "NEVER")
        for name, each in operators.items():
            if pictures(each.client.map) == truth:
                took, least = each.heard[Tile][-1][0] - end, lacking[name] * 8 / _THIN
                catching_up[name] = f"{took:.1f} s, for tiles that take {least:.1f} s"
        for each in (thinnest, *operators.values()):
            each.on_duty = False
    ages = [at - (each.arrival or 0) for at, each in thin.heard[Proposals]]
    counts = {kind.__name__: sum(at < end for at, _ in heard) for kind, heard in thin.heard.items()}
    show_table(
        "Simulated dive, at 256 kbit/s with 100 ms each way",
        {
            "Proposals": f"{len(ages)} of {dive.frames} frames",
            "Age": "p50 {:.0f} ms, p99 {:.0f} ms, worst {:.0f} ms".format(
                *np.percentile(ages, (50, 99, 100)) * 1e3
            ),
            "The client's reckoning of it": f"off by at most {np.abs(thin.age_errors).max() * 1e3:.0f} ms",
            "During the dive": ", ".join(f"{count} {name}" for name, count in counts.items()),
        },
    )
    arrivals = {
        each.contact.id: at
        for at, each in thinnest.heard[ContactUpdate][::-1]
        if isinstance(each, ContactUpdate)
    }
    slowest = max(at - first_seen.get(number, at) for number, at in arrivals.items())
    show_table(
        "At 9.6 kbit/s",
        {
            "Status": f"at most {thinnest.oldest(Status, start, end):.2f} s old, just before the next",
            "New contacts": f"{len(arrivals)} of {len(first_seen)}, at most "
            f"{slowest:.2f} s after a subscriber aboard",
            "Proposals": f"{len(thinnest.heard[Proposals])} frames",
        },
    )
    show_table("From the end of the run to an identical mosaic", catching_up)


if __name__ == "__main__":
    run_script(main)
