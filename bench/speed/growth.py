"""The engine alone: the cost of an event as things grow tenfold, and memory over a simulated week."""

import gc
import json
import os
import time
from collections import Counter
from random import Random
from statistics import median

from bench.speed import loads, measure
from stream import Engine
from stream.core.units import DAY, MINUTE
from tests.support import events
from tests.support.events import T0


def _cost(load: loads.Load, count: int) -> float:
    """Events arrive over a minute for each 200,000, so that timers and reviews are paid for too."""
    messages = list(loads.messages(load, count, T0, Counter()))
    engine, began = Engine(), time.process_time()
    for number, message in enumerate(messages):
        engine.feed(message, T0 + number * load.envelope * MINUTE // 200_000)
    return (time.process_time() - began) / count * 1e6


def tenfold() -> None:
    gc.set_threshold(50_000, 20, 100)  # as `run` does
    base, count = loads.Load("", envelope=50), 200_000
    for what, load, events_sent in (
        ("events", base, 10 * count),
        ("pools", base._replace(pools=200, jobs=200), count),
        ("nodes", base._replace(nodes=20_000), count),
        ("jobs", base._replace(jobs=1000), count),
    ):
        ratio = median(_cost(load, events_sent) / _cost(base, count) for _ in range(3))
        print(f"ten times the {what}: {ratio:.2f} times the cost of an event", flush=True)


def week() -> None:
    """A new pool every 10 minutes, which lives 6 hours and is never deleted; a new job in each every 20."""
    engine, rng, sizes = Engine(), Random(1), []
    for now in range(T0, T0 + 7 * DAY, MINUTE):
        newest, records = now // (10 * MINUTE), []
        for _ in range(150):
            pool = newest - rng.randrange(36)
            fields = {"pool": f"auto-{pool}", "job": f"job-{now // (20 * MINUTE)}", "task": f"t{rng.random()}"}
            node = f"node-{pool}-{rng.randrange(30)}"
            records.append(
                events.success(now, node, **fields) if rng.random() < 0.9 else events.failure(now, node, **fields)
            )
        sick = events.sick(f"sick-{now}", pool=f"auto-{newest}", at=now) if now % (7 * MINUTE) == 0 else []
        engine.feed(json.dumps([*records, *sick]), now)
        if (now + MINUTE - T0) % DAY == 0:
            sizes.append(f"{measure.memory(os.getpid(), 'VmRSS') / measure.MIB:.0f}")
    print(f"resident MiB after each day of a week: {', '.join(sizes)}", flush=True)
