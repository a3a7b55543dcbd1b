"""Whether ten subscribers, one of them stalled, slow the loop: `python -m bench.crowd`."""

import multiprocessing
import os
import time
from argparse import ArgumentParser
from contextlib import ExitStack

from bench.harness.clip import plain_clip
from bench.harness.processes import usage
from bench.harness.vehicle import Vehicle
from edge.client import Client, Proposals
from edge.util.terminal import show_table
from edge.util.timing import p50_p99_ms
from export.script import run_script

_PHASE = 6.0  # seconds. The loop is alone and crowded by turns, so that both meet the same machine and map.
_TOPICS = ("proposals", "status", "contacts", "track", "mosaic", "preview")


def subscribe_by_turns(gateway: str, start: float, rounds: int) -> None:
    """They would be on other machines, so here they get only the CPU time that is left over.

    In each of their phases they join afresh, and so fetch the whole mosaic.
    """
    os.sched_setscheduler(0, os.SCHED_IDLE, os.sched_param(0))
    for phase in range(1, 2 * rounds, 2):
        time.sleep(max(start + phase * _PHASE - time.monotonic(), 0))
        with ExitStack() as stack:
            clients = [stack.enter_context(Client(gateway, _TOPICS, gateway=True)) for _ in range(10)]
            while time.monotonic() < start + (phase + 1) * _PHASE:
                for client in clients[1:]:  # the first is stalled
                    while client.receive(0):
                        pass
                time.sleep(0.01)
            for client in clients:
                client.subscribe(())  # or the gateway would go on asking for pictures until it missed them
            time.sleep(0.05)


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=10)
    rounds = parser.parse_args().rounds
    memory = {}
    delays: tuple[list[float], list[float]] = [], []
    with Vehicle(plain_clip(300)) as vehicle, Client(vehicle.results, ["proposals"]) as aboard:
        gateway, _, _ = map(vehicle.boot, ("gateway", "run", "sonar"))
        while vehicle.running() and not aboard.receive(0.2):
            pass
        start = time.monotonic() + 2
        context = multiprocessing.get_context("spawn")
        context.Process(target=subscribe_by_turns, args=(vehicle.gateway, start, rounds)).start()
        while (phase := int((time.monotonic() - start) // _PHASE)) < 2 * rounds:
            if isinstance(message := aboard.receive(0.2), Proposals) and phase >= 0:
                delays[phase % 2].append(time.time() - message.due)
            if phase >= 2 and phase not in memory:
                memory[phase] = usage(gateway.pid)
    rows = {
        name: "p50 {:.1f} ms, p99 {:.1f} ms".format(*p50_p99_ms(each)) + f", over {len(each)} frames"
        for name, each in zip(("No subscriber", "Ten"), delays, strict=True)
    }
    rows["Gateway's memory, open files"] = f"{memory[min(memory)]} at first; {memory[max(memory)]} at the end"
    show_table("From `sonar` to a subscriber aboard, on simulated frames", rows)


if __name__ == "__main__":
    run_script(main)
