"""How long each command takes as a user runs it: `python -m bench.commands [INPUT ...]`."""

import os
import re
import time
from argparse import ArgumentParser
from collections.abc import Callable
from pathlib import Path
from urllib.request import ProxyHandler, build_opener

import msgspec
import numpy as np
import zmq

from bench.thin_link import free_endpoint
from bench.windows import WINDOW_FORM
from edge.client import Client, Fix, FrameResult, Proposal, Proposals
from edge.commands.rig import Rig
from edge.simulator.dive import Dive
from edge.simulator.files import write_dive
from edge.stream.messages import encode
from edge.stream.sockets import publisher
from edge.terminal import show_table

_SHORT, _LONG, _HUGE_BYTES, _BURST = 150, 1500, 10**10, 900


def finished(rig: Rig, command: str, *arguments: str | Path) -> float:
    start = time.perf_counter()
    rig.start(command, *arguments).wait()
    rig.running()  # it raises if that failed
    return time.perf_counter() - start


def seconds_until(rig: Rig, ready: Callable[[], object], start: float) -> float:
    while not ready() and rig.running():
        time.sleep(0.01)
    return time.perf_counter() - start


def processed(rig: Rig, source: Path) -> str:
    seconds = finished(rig, "process", source, "--out", rig.folder / "out", "--overwrite")
    rate = re.search(r"\d+ at \d+ a second", rig.output("process"))
    return f"{rate and rate[0]}; {seconds:.1f} s from start to end"


def huge_start(recording: Path) -> str:
    with Rig() as rig:
        (huge := rig.folder / "huge.aris").write_bytes(recording.read_bytes())
        os.truncate(huge, _HUGE_BYTES)  # the rest is a hole, which costs no disk
        lines, start = rig.folder / "out" / "frames.jsonl", time.perf_counter()
        process = rig.start("process", huge, "--out", lines.parent)
        seconds = seconds_until(rig, lambda: lines.exists() and lines.stat().st_size, start)
        process.kill()
    return f"{seconds:.1f} s to the first result"


def console_start(results: Path) -> str:
    with Rig() as rig:
        port, start = free_endpoint().rpartition(":")[2], time.perf_counter()

        def fetch(name: str) -> bytes:
            try:
                return build_opener(ProxyHandler({})).open(f"http://127.0.0.1:{port}/{name}").read()
            except OSError:
                return b"{}"

        rig.start("console", results, f"--port={port}", "--no-browser")
        opened = seconds_until(rig, lambda: msgspec.json.decode(fetch("state/0/")).get("tiles"), start)
        time.sleep(1)
        tiles, start = msgspec.json.decode(fetch("state/0/"))["tiles"], time.perf_counter()
        for segment, row, column, _ in tiles:
            fetch(f"tile/0/{segment}/{row}/{column}.png")
        each = (time.perf_counter() - start) / len(tiles)
    return f"{opened:.1f} s to the map; {each * 1e3:.1f} ms for each of {len(tiles)} tiles"


def client_cost(rig: Rig) -> str:
    result = FrameResult(
        index=0, time=0, pose=Fix(0, 0, 0, 0), proposals=[Proposal(1, (0, 0, 1, 1), 1, 0)] * 10
    )
    parts = encode(Proposals(run="a", sequence=0, due=0, result=result))
    with publisher(rig.results, False, zmq.XPUB) as socket, Client(rig.results, ["proposals"]) as client:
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
    with Rig() as rig:
        short, long, fcn = (rig.folder / name for name in ("short.aris", "long.aris", "fcn.onnx"))
        write_dive(Dive(_SHORT, seed=71), short)
        write_dive(Dive(_LONG, seed=72), long)
        os.sync()
        rows = {"--help": f"{np.median([finished(rig, '--help') for _ in range(9)]):.2f} s"}
        processed(rig, short)  # so that no kernel is left to compile
        rows |= {f"process {source.name}": processed(rig, source) for source in (*inputs, short, long)}
        rows["process, 10 GB"] = huge_start(short)
        rows["console, on the long dive"] = console_start(rig.folder / "out")
        rows["edge.client"] = client_cost(rig)
        rows["export, the published network"] = f"{finished(rig, 'export', WINDOW_FORM, '--out', fcn):.1f} s"
        for source in (short, long):
            seconds = finished(rig, "calibrate", fcn, source, "--out", rig.folder / f"{source.stem}.onnx")
            rows[f"calibrate that on {source.name}"] = f"{seconds:.1f} s"
    show_table("Commands", rows)


if __name__ == "__main__":
    main()
