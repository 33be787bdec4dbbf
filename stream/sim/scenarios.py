"""The pools and faults that poolwarden is tried on. Each has something worth excluding.

A seed draws the pool's own traits too (slots, task length, how quickly a task fails), so that a method cannot
fit one pool. A fault lasts from 10 minutes to 4 hours, evenly on a log scale.
"""

import json
from collections.abc import Callable
from dataclasses import replace
from math import exp, log
from pathlib import Path
from random import Random
from typing import Any

from stream.sim.world import Fault, World

_HOUR = 3600


def _world(rng: Random, **traits: Any) -> World:
    task_seconds = rng.choice([60, 120, 300])
    drawn = World(
        nodes=rng.choice([30, 50, 80]),
        slots=rng.choice([1, 2, 4]),
        lanes=rng.choice([3, 4, 8]),
        task_seconds=task_seconds,
        failure_seconds=rng.choice([5, 10, 30]),
        background=rng.choice([0.002, 0.005, 0.02]),
        seconds=6 * _HOUR,
    )
    return replace(drawn, **traits)


def _fault(
    rng: Random, world: World, kind: Any, nodes: int = 0, minutes: tuple[int, int] = (10, 240), **more: Any
) -> Fault:
    start = rng.uniform(0.05, 0.7) * world.seconds
    length = 60 * exp(rng.uniform(log(minutes[0]), log(minutes[1])))
    chosen = tuple(rng.sample(range(world.nodes), nodes))
    return Fault(kind, start, start + length, chosen, lane=rng.randrange(world.lanes), **more)


def _add(world: World, *faults: Fault) -> World:
    return replace(world, faults=(*world.faults, *faults))


def _sick(rng: Random, world: World, dead: int = 2, flaky: int = 0) -> World:
    shares = [1.0] * dead + [rng.uniform(0.3, 0.7) for _ in range(flaky)]
    return _add(world, *(_fault(rng, world, "node", 1, share=share) for share in shares))


def _with(
    kind: str, times: int, nodes: int = 0, minutes: tuple[int, int] = (10, 240), dead: int = 2
) -> Callable[[Random], World]:
    def make(rng: Random) -> World:
        world = _sick(rng, _world(rng), dead)
        return _add(world, *(_fault(rng, world, kind, nodes, minutes) for _ in range(times)))

    return make


def _rack(rng: Random) -> World:
    world = _world(rng)
    return _add(world, _fault(rng, world, "node", max(3, round(world.nodes * rng.uniform(0.08, 0.18)))))


def _avoided(rng: Random) -> World:
    world = _world(rng, job_tasks=30)
    return _add(world, *(_fault(rng, world, "avoided", 1) for _ in range(3)))


def _mixed(rng: Random, **traits: Any) -> World:
    world = _sick(rng, _world(rng, **traits), 2, 1)
    return _add(
        world,
        _fault(rng, world, "node", 3),
        _fault(rng, world, "one_job", 1),
        _fault(rng, world, "job", minutes=(10, 60)),
        _fault(rng, world, "task"),
        _fault(rng, world, "outage", minutes=(5, 20)),
        _fault(rng, world, "shortage", minutes=(10, 60), tasks=5),
    )


SCENARIOS: dict[str, Callable[[Random], World]] = {
    "dead-node": lambda rng: _sick(rng, _world(rng), 3),
    "flaky-node": lambda rng: _sick(rng, _world(rng), 0, 3),
    "wrong-for-one-job": _with("one_job", 3, nodes=1, dead=0),
    "broken-job": _with("job", 2, minutes=(10, 60)),
    "poison-task": _with("task", 3),
    "outage": _with("outage", 2, minutes=(5, 30)),
    "rack": _rack,
    "noisy": lambda rng: _sick(rng, _world(rng, background=rng.uniform(0.08, 0.2)), 2, 1),
    "pool-of-8": lambda rng: _sick(rng, _world(rng, nodes=8), 2, 1),
    "huge-jobs": lambda rng: _sick(rng, _world(rng, lanes=rng.choice([1, 2]), job_tasks=20_000), 2, 1),
    "avoided-by-batch": _avoided,
    "late-events": lambda rng: _sick(rng, _world(rng, delay=(180, 600)), 2, 1),
    "mixed": _mixed,
    "mixed-and-late": lambda rng: _mixed(rng, delay=(180, 600)),
}


def demo(rounds: int = 1) -> World:
    """Rounds of a minute: one node is sick for a while, and large tasks find no room."""
    faults = []
    for number in range(rounds):
        at = 60 * number
        faults += [Fault("node", at + 6, at + 24, ((7 + number) % 12,)), Fault("shortage", at + 14, at + 36, tasks=3)]
    return World(12, 2, 3, 10**6, 3, 0.7, 0.0, (0, 0.2), 60 * rounds - 15, tuple(faults))


def from_trace(path: Path, rng: Random) -> World:
    """Two days of real fault times, from a trace in the form of InfiniteHBD's (Shou et al., SIGCOMM 2025).

    The trace has no tasks, so those are simulated. It gives each fault's node, start and end.
    """
    began: dict[str, float] = {}
    spans = []
    for row in sorted(json.loads(path.read_bytes()), key=lambda row: row["event_time"]):
        node, seconds = row["node_id"], row["event_time"] * 24 * _HOUR
        if row["event_type"] == "fault_start":
            began.setdefault(node, seconds)
        elif node in began:
            spans.append((node, began.pop(node), seconds))
    world = _world(rng, nodes=100, slots=1, task_seconds=600, seconds=48 * _HOUR)
    zero = rng.choice(spans)[1] - _HOUR
    spans = [span for span in spans if zero <= span[1] < zero + world.seconds and span[2] > span[1]]
    numbers = {node: number % world.nodes for number, node in enumerate(dict.fromkeys(span[0] for span in spans))}
    return _add(world, *(Fault("node", start - zero, end - zero, (numbers[node],)) for node, start, end in spans))
