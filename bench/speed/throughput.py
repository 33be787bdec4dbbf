"""Each contestant catches up on the same preloaded events."""

import json
import subprocess
import sys
from collections import Counter
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bench.speed import loads, measure
from bench.speed.measure import MIB, spread
from tests.support import events
from tests.support.brokers import ROOT
from tests.support.deployment import Deployment

_PEERS = ROOT / ".tools/peers/bin/python"
OTHERS = {
    "plain loop": (sys.executable, "plain_loop.py"),
    "Bytewax": (_PEERS, "bytewax_flow.py"),
    "Quix Streams": (_PEERS, "quix_app.py"),
}


class Result(NamedTuple):
    seconds: float
    cpu: float
    peak: int
    counts: dict[str, int]


def ours(source: Deployment, processes: int = 1) -> tuple[Result, list[float]]:
    with measure.deployment(source.bootstrap) as kafka:
        kafka.settings["topics.events"] = source.topic("events")
        running = [kafka.start("run") for _ in range(processes)]
        seconds, cpus = measure.catch_up(kafka, running)
        peak = sum(measure.memory(one.child.pid) for one in running)
        for one in running:
            one.stop()
        return Result(seconds, sum(cpus), peak, {name: pool["retries"] for name, pool in kafka.status().items()}), cpus


def _other(name: str, source: Deployment, failures: int) -> Result:
    python, file = OTHERS[name]
    with TemporaryDirectory() as folder:
        arguments = [source.bootstrap, source.topic("events"), str(failures), folder]
        command = [python, Path(__file__).parent / "contestants" / file, *arguments]
        return Result(**json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout))


def run(bootstrap: str, count: int, rounds: int, others: tuple[str, ...] = tuple(OTHERS)) -> None:
    print("| load | contestant | thousand events a second | CPU µs an event | peak MiB | poolwarden's rate per core |")
    print("|---|---|--:|--:|--:|--:|")
    for load in loads.LOADS:
        with measure.deployment(bootstrap) as source:
            truth: Counter[str] = Counter()
            measure.preload(source, loads.messages(load, count, events.now(), truth), truth)
            results: dict[str, list[Result]] = {name: [] for name in ("poolwarden", *others)}
            for _ in range(rounds):  # in turn, so that a drift of the machine hits all alike
                for name, some in results.items():
                    some.append(_other(name, source, truth.total()) if name in OTHERS else ours(source)[0])
                    assert some[-1].counts == truth, f"{name} counted wrongly"
            source.delete("events")
        for name, some in results.items():
            rate, cost = [count / one.seconds / 1000 for one in some], [one.cpu / count * 1e6 for one in some]
            ratio = median(one.cpu / own.cpu for one, own in zip(some, results["poolwarden"], strict=True))
            cells = (spread(rate), spread(cost, ".1f"), f"{median(one.peak for one in some) / MIB:.0f}")
            first = name == "poolwarden"
            print(
                f"| {load.name * first} | {name} | {' | '.join(cells)} | {'' if first else f'{ratio:.2f}x'} |",
                flush=True,
            )


def divide(bootstrap: str, count: int) -> None:
    with measure.deployment(bootstrap) as source:
        truth: Counter[str] = Counter()
        measure.preload(source, loads.messages(loads.LOADS[2], 3 * count, events.now(), truth), truth)
        for processes in (1, 2):
            result, cpus = ours(source, processes)
            assert result.counts == truth
            shares = " and ".join(f"{cpu:.1f} s" for cpu in cpus)
            print(f"{3 * count:,} events in envelopes on {processes}: {result.seconds:.1f} s; CPU {shares}", flush=True)
        source.delete("events")
