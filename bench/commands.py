"""How long each command takes as a user runs it: `python -m bench.commands [INPUT ...]`."""

import os
import re
import time
from argparse import ArgumentParser
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from timeit import timeit
from urllib.request import ProxyHandler, build_opener

import msgspec
import numpy as np
import zmq

from bench.harness.thin_link import free_port
from bench.parts.windows import WINDOW_FORM
from edge.client import Client, FrameResult, Proposal, Proposals, TrackedPose
from edge.commands.launcher import Launcher
from edge.messages.messages import encode
from edge.simulator.dive import Dive
from edge.simulator.files import write_dive
from edge.stream.sockets import publisher
from edge.util.terminal import show_table
from export.script import run_script

_SHORT, _LONG = 150, 1500  # frames
_HUGE_BYTES = 10**10
_BURST = 900


def finished(launcher: Launcher, command: str, *arguments: str | Path) -> float:
    start = time.perf_counter()
    launcher.start(command, *arguments).wait()
    launcher.running()  # it raises if that failed
    return time.perf_counter() - start


def seconds_until(launcher: Launcher, ready: Callable[[], object], start: float) -> float:
    while not ready() and launcher.running():
        time.sleep(0.01)
    return time.perf_counter() - start


def processed(launcher: Launcher, source: Path) -> str:
    seconds = finished(launcher, "process", source, "--out", launcher.folder / "out", "--overwrite")
    rate = re.search(r"\d+ at \d+ a second", launcher.output("process"))
    return f"{rate and rate[0]}; {seconds:.1f} s from start to end"


def huge_start(recording: Path) -> str:
    with Launcher() as launcher:
        (huge := launcher.folder / "huge.aris").write_bytes(recording.read_bytes())
        os.truncate(huge, _HUGE_BYTES)  # the rest is a hole, which costs no disk
        lines = launcher.folder / "out" / "frames.jsonl"
        start = time.perf_counter()
        process = launcher.start("process", huge, "--out", lines.parent)
        seconds = seconds_until(launcher, lambda: lines.exists() and lines.stat().st_size, start)
        process.kill()
    return f"{seconds:.1f} s to the first result"


def console_times(results: Path) -> dict[str, str]:
    with Launcher() as launcher:
        port = free_port()
        start = time.perf_counter()

        def fetch(name: str) -> bytes:
            try:
                return build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/{name}").read()
            except OSError:
                return b"{}"

        def median_ms(names: Iterable[str]) -> str:
            return f"{1e3 * np.median([timeit(partial(fetch, name), number=1) for name in names]):.1f} ms"

        launcher.start("console", results, f"--port={port}", "--no-browser")
        opened = seconds_until(launcher, lambda: msgspec.json.decode(fetch("state/0/")).get("tiles"), start)
        fetch("frame/0/preview")
        first_frame, state = time.perf_counter() - start, msgspec.json.decode(fetch("state/0/"))
        tiles = median_ms("tile/0/{}/{}/{}.png".format(*tile) for tile in state["tiles"])
        passes = median_ms("passes/{segment}/{x}/{y}".format(**each) for _, each in state["contacts"])
        numbers = np.random.default_rng(0).integers(msgspec.json.decode(fetch("timeline"))["frames"], size=50)
        raw, denoised = (median_ms(f"frame/{each}/{view}" for each in numbers) for view in ("raw", "preview"))
    return {
        "console": f"{opened:.1f} s to the map; {tiles} a tile",
        "playback": f"{first_frame:.1f} s to a frame; then {raw} raw, {denoised} denoised, {passes} passes",
    }


def client_cost(launcher: Launcher) -> str:
    proposals = [Proposal(1, (0, 0, 1, 1), 1, 0)] * 10
    result = FrameResult(index=0, time=0, pose=TrackedPose(0, 0, 0, 0), proposals=proposals)
    parts = encode(Proposals(run="a", sequence=0, due=0, result=result))
    with (
        publisher(launcher.results, False, zmq.XPUB) as socket,
        Client(launcher.results, ["proposals"]) as client,
    ):
        socket.recv()
        time.sleep(0.1)
        for _ in range(_BURST):
            socket.send_multipart(parts)
        time.sleep(0.1)
        start = time.perf_counter()
        count = sum(client.receive(1) is not None for _ in range(_BURST))
        return f"{(time.perf_counter() - start) / count * 1e6:.0f} µs for a frame's ten proposals"


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("inputs", type=Path, nargs="*", help="to process besides simulated dives")
    inputs = parser.parse_args().inputs
    with Launcher() as launcher:
        names = "short.aris", "long.aris", "fcn.onnx", "out"
        short, long, fcn, out = (launcher.folder / name for name in names)
        write_dive(Dive(_SHORT, seed=71), short)
        write_dive(Dive(_LONG, seed=72), long)
        os.sync()
        rows = {"--help": f"{np.median([finished(launcher, '--help') for _ in range(9)]):.2f} s"}
        processed(launcher, short)  # so that no kernel is left to compile
        for source in (*inputs, short, long):
            rows[f"process {source.name}"] = processed(launcher, source)
            if source in (short, long):
                rows[f"report {source.name}"] = f"{finished(launcher, 'report', out):.1f} s"
                rows |= {f"{name} {source.name}": took for name, took in console_times(out).items()}
        rows["process, 10 GB"] = huge_start(short)
        rows["edge.client"] = client_cost(launcher)
        seconds = finished(launcher, "export", WINDOW_FORM, "--out", fcn)
        rows["export, the published network"] = f"{seconds:.1f} s"
        for source in (short, long):
            seconds = finished(launcher, "calibrate", fcn, source, "--out", source.with_suffix(".onnx"))
            rows[f"calibrate that on {source.name}"] = f"{seconds:.1f} s"
    show_table("Commands", rows)


if __name__ == "__main__":
    run_script(main)
