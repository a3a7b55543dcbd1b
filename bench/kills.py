"""Killing `sonar` and `run` at random moments, as a power cut would: `python -m bench.kills`."""

import os
import random
import sys
import time
from argparse import ArgumentParser
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil

from bench.harness.clip import plain_clip
from bench.harness.processes import map_process
from bench.harness.vehicle import Vehicle
from edge.client import Client, Proposals
from edge.mapping.survey_file import NAME, SurveyFile
from edge.outputs.results import write_results
from edge.sources import Recording
from edge.sources.folders import recordings_in
from edge.sources.rolled import Recordings
from edge.util.terminal import show_table, with_progress
from export.script import run_script

# The most that can be waiting for the disk: half a second of frames and of lines, and a commit of the survey.
_UNSYNCED = {".aris": 900_000, ".jsonl": 20_000, ".sqlite-wal": 300_000}


def cut_off(path: Path, rng: random.Random) -> None:
    """Its tail is lost, and may have left zeros."""
    size = path.stat().st_size
    safe = max(size - min(_UNSYNCED[path.suffix], size // 4), _checkpointed(path))
    os.truncate(path, rng.randint(min(safe, size), size))
    if rng.random() < 0.3:
        os.truncate(path, size)


def _checkpointed(path: Path) -> int:
    """Bytes of a log that SQLite has begun to copy into its database, which it does only after a sync."""
    if path.suffix != ".sqlite-wal":
        return 0
    index = path.with_suffix(".sqlite-shm").read_bytes()
    page, frames = int.from_bytes(index[14:16], sys.byteorder), int.from_bytes(index[128:132], sys.byteorder)
    return 32 + frames * (24 + page)


def _await_end(process: psutil.Process) -> None:
    """While it holds the survey open, SQLite trusts its index of the log, which no power cut would leave."""
    with suppress(psutil.NoSuchProcess):
        while process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1:
            time.sleep(0.01)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    kills = parser.parse_args().kills
    rng = random.Random(0)
    figures = []
    with Vehicle(plain_clip(300)) as vehicle, Client(vehicle.results, ["proposals"]) as client:
        for _ in with_progress(range(kills), kills, "killing"):
            start = time.monotonic()
            before = client.map.run
            processes = [vehicle.boot("sonar"), vehicle.boot("run")]
            while vehicle.running() and not (
                isinstance(first := client.receive(0.05), Proposals) and first.run != before
            ):
                pass
            flowing = time.monotonic()
            time.sleep(rng.uniform(0.5, 2) if rng.random() < 0.96 else 7)
            (mapper := psutil.Process(map_process(processes[1].pid))).kill()
            for process in processes:
                process.kill()
            killed = time.time()
            for process in processes:
                process.wait()
            _await_end(mapper)
            (dive,), newest = vehicle.dives.iterdir(), recordings_in(vehicle.recordings)[-1]
            for path in (newest, dive / f"{NAME}-wal", dive / "frames.jsonl"):
                cut_off(path, rng)
            with closing(SurveyFile(dive / NAME)) as survey:
                if damage := survey.damage():
                    raise SystemExit(f"the survey is damaged: {damage}")
                tracks = (survey.track(segment.number) for segment in survey.segments())
                mapped = max((track[-1].time for track in tracks), default=0)
                for patch in survey.patches()[-2:]:
                    survey.image(patch.number)
            recorded = max(frame.time for frame in Recording(newest))
            assert first and first.time
            figures.append((flowing - start, killed - recorded, killed - max(mapped, first.time)))
        facts, frames = write_results(dive), sum(1 for _ in Recordings(vehicle.recordings))
    names = "Start to first proposals", "Raw frames lost", "Map lost"
    rows = {
        name: f"median {np.median(each):.2f} s, most {each.max():.2f} s"
        for name, each in zip(names, np.transpose(figures), strict=True)
    }
    rows["Recordings"] = f"{frames} frames read"
    rows["Survey"] = facts["Registered"]
    rows["Contacts"] = facts["Contacts"]
    show_table(f"{kills} kills of a simulated vehicle, each with its files cut off", rows)


if __name__ == "__main__":
    run_script(main)
