"""A simulated dive through the gateway and thin links, in real time: `python -m bench.tether`."""

import threading
import time
from argparse import ArgumentParser
from collections import defaultdict
from collections.abc import Callable
from contextlib import closing
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from bench.harness.thin_link import ThinLink, free_endpoint
from edge.client import Client, ContactUpdate, Proposals, Status, Tile
from edge.commands.launcher import Launcher
from edge.mapping.survey_file import NAME, SurveyFile
from edge.messages.messages import Stamp
from edge.messages.replica import Replica
from edge.simulator.dive import Dive
from edge.simulator.files import write_dive
from edge.stream.keys import make_keys
from edge.tether.journal import changes
from edge.util.terminal import show_table
from export.script import run_script

_CONSOLE_TOPICS = ("status", "proposals", "contacts", "track", "mosaic", "preview")
_THIN, _THINNEST = 256_000, 9_600  # bits a second
_DELAY = 0.1
_CUT = 30.0
_TIMEOUT = 60.0


class RemoteClient(threading.Thread):
    """A client with a key and the console's topics, on a link of its own."""

    def __init__(self, gateway: str, key: Path, bits_a_second: float) -> None:
        super().__init__(daemon=True)
        self.link = ThinLink(gateway, bits_a_second, _DELAY)
        self.client = Client(self.link.endpoint, _CONSOLE_TOPICS, gateway=True, key=key)
        self.heard: dict[type, list[tuple[float, Any]]] = defaultdict(list)
        self.age_errors: list[float] = []
        self.listening = True
        self.start()

    def run(self) -> None:
        with self.client, closing(self.link):
            while self.listening:
                if message := self.client.receive(0.1):
                    self.heard[type(message)].append((time.time(), message))
                    if isinstance(message, Proposals) and message.arrival:
                        true_age = time.time() - message.arrival
                        self.age_errors.append((self.client.age(message) or 0) - true_age)

    def oldest_status(self, since: float, until: float) -> float:
        """The most that its newest status had aged by the time that the next came."""
        pairs = pairwise(self.heard[Status])
        return max(at - last.sent for (_, last), (at, _) in pairs if since < at < until)


def vehicles_map(folder: Path) -> Replica:
    replica, stamp = Replica(), Stamp(run="", index=None, time=None, arrival=None)
    with closing(SurveyFile(folder / NAME)) as survey:
        for _, message in changes(survey, "mosaic", 0, 10**9, stamp):
            replica.update(message)
    return replica


def pictures(replica: Replica) -> dict:
    return {key: tile.png for key, tile in list(replica.tiles.items())}


def _seconds_until(done: Callable[[], bool]) -> float:
    start = time.monotonic()
    while not done() and time.monotonic() - start < _TIMEOUT:
        time.sleep(0.05)
    return time.monotonic() - start if done() else np.inf


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=45)
    options = parser.parse_args()
    with Launcher() as launcher:
        write_dive(dive := Dive(round(options.seconds * 15), seed=71), launcher.folder / "dive.aris")
        vehicle_key, key = make_keys(launcher.folder)
        launcher.gateway = free_endpoint()
        out = launcher.folder / "out"
        launcher.start_gateway("--key", vehicle_key)
        run = launcher.start_run("--out", out)
        connect = partial(RemoteClient, launcher.gateway, key)
        thin, thinnest, severed = map(connect, (_THIN, _THINNEST, _THIN))
        with Client(launcher.results, ["contacts"]) as aboard:
            _seconds_until(lambda: all(each.heard[Status] for each in (thin, thinnest, severed)))
            launcher.start_replay(launcher.folder / "dive.aris")
            start = time.time()
            first_seen: dict[int, float] = {}
            while launcher.running() and run.returncode is None:
                severed.link.cut = time.time() - start > options.seconds - _CUT + 3
                if isinstance(message := aboard.receive(0.05), ContactUpdate):
                    first_seen.setdefault(message.contact.id, time.time())
        severed.link.cut = False
        end = time.time()
        truth = pictures(vehicles_map(out))
        remote = {"256 kbit/s": thin, "After a 30 s cut": severed, "Joining at the end": connect(_THIN)}
        lacking = {
            name: sum(len(png) for at, png in truth.items() if pictures(each.client.map).get(at) != png)
            for name, each in remote.items()
        }
        _seconds_until(lambda: all(pictures(each.client.map) == truth for each in remote.values()))
        catching_up = dict.fromkeys(remote, "NEVER")
        for name, each in remote.items():
            if pictures(each.client.map) == truth:
                took, least = each.heard[Tile][-1][0] - end, lacking[name] * 8 / _THIN
                catching_up[name] = f"{took:.1f} s, for tiles that take {least:.1f} s"
        for each in (thinnest, *remote.values()):
            each.listening = False
    ages_ms = [(at - (each.arrival or 0)) * 1e3 for at, each in thin.heard[Proposals]]
    counts = {kind.__name__: sum(at < end for at, _ in heard) for kind, heard in thin.heard.items()}
    rows = {
        "Proposals": f"{len(ages_ms)} of {dive.frames} frames",
        "Age": "p50 {:.0f} ms, p99 {:.0f} ms, worst {:.0f} ms".format(*np.percentile(ages_ms, (50, 99, 100))),
        "The client's reckoning of it": f"off by at most {np.abs(thin.age_errors).max() * 1e3:.0f} ms",
        "During the dive": ", ".join(f"{count} {name}" for name, count in counts.items()),
    }
    show_table("Simulated dive, at 256 kbit/s with 100 ms each way", rows)
    arrivals = {each.contact.id: at for at, each in reversed(thinnest.heard[ContactUpdate])}
    lag = max(at - first_seen.get(number, at) for number, at in arrivals.items())
    contacts = f"{len(arrivals)} of {len(first_seen)}"
    rows = {
        "Status": f"at most {thinnest.oldest_status(start, end):.2f} s old, just before the next",
        "New contacts": f"{contacts}, at most {lag:.2f} s after a subscriber aboard",
        "Proposals": f"{len(thinnest.heard[Proposals])} frames",
    }
    show_table("At 9.6 kbit/s", rows)
    show_table("From the end of the run to an identical mosaic", catching_up)


if __name__ == "__main__":
    run_script(main)
