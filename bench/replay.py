"""`poolwarden replay` on a file that is not in order of time, at two sizes; and messages past the limits.

python -m bench.replay
"""

import json
import os
import resource
import subprocess
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import click
import msgspec

from stream import Engine
from tests.support import events
from tests.support.deployment import POOLWARDEN
from tests.support.forms import NOON
from tests.support.oversized import OVERSIZED

_A_SECOND = 100


def _write(path: Path, count: int) -> None:
    """Nine tasks in ten succeed; the others fail to be scheduled. Times are shuffled over the whole file."""
    rng = Random(1)
    with path.open("wb") as file:
        for number in range(count):
            at, pool = NOON + rng.randrange(count * 1000 // _A_SECOND), rng.randrange(20)
            node = f"node-{pool}-{rng.randrange(100)}"
            fields = {"pool": f"pool-{pool}", "job": f"job-{at // 600_000}", "task": f"task-{number}", "account": "lab"}
            failure = events.failure if rng.random() < 0.1 else events.success
            record = failure(at, " " if failure is events.failure and rng.random() < 0.6 else node, **fields)
            file.write(msgspec.json.encode(record) + b"\n")


def _replay(path: Path, count: int) -> float:
    child = subprocess.Popen([*POOLWARDEN, "replay", "--json", path], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    report = json.load(child.stdout)
    usage = os.wait4(child.pid, 0)[2]
    assert report["events"]["accepted"] == count
    seconds = usage.ru_utime + usage.ru_stime
    print(f"{count:,} events: {seconds:.0f} s of CPU, peak {usage.ru_maxrss / 1024:.0f} MiB", flush=True)
    return seconds / count


def _past_a_limit(name: str) -> float:
    resource.setrlimit(resource.RLIMIT_AS, (2**31, 2**31))
    engine, message = Engine(), OVERSIZED[name]()
    began = time.process_time()
    engine.feed(message, NOON)
    seconds = time.process_time() - began
    engine.feed(json.dumps(events.body()), NOON)
    assert (engine.report().events.rejected, engine.report().events.accepted) == (1, 1)
    return seconds


@click.command(help=__doc__)
@click.option("--events", "count", default=1_000_000, help="In the smaller file. The larger has ten times as many.")
def main(count: int) -> None:
    with ProcessPoolExecutor(1) as capped:
        seconds, name = max(zip(capped.map(_past_a_limit, OVERSIZED), OVERSIZED, strict=True))
    print(f"the slowest of {len(OVERSIZED)} messages past a limit, in 2 GiB: {seconds:.2f} s ({name})", flush=True)
    costs = []
    with TemporaryDirectory() as folder:
        for size in (count, 10 * count):
            _write(path := Path(folder, "events.json"), size)
            costs.append(_replay(path, size))
    print(f"an event costs {costs[1] / costs[0]:.2f} times as much in the larger")


if __name__ == "__main__":
    main()
