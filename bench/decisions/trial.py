"""One rule on one simulated pool."""

from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random
from typing import NamedTuple

from bench.decisions.rules import OTHERS
from stream.core import facts
from stream.core.machine import Machine
from stream.sim import records, scenarios
from stream.sim.pool import Cost, Event, SimulatedPool

OURS = "poolwarden"
_T0 = 1_798_185_600_000
_POOL = "simulated/pool"
_STEP = 5


class Trial(NamedTuple):
    rule: str
    scenario: str  # a name, or the path of a fault trace
    seed: int
    completions: bool
    settings: tuple[float, ...] | None = None


class Poolwarden:
    """The product's own core, with the default policy. It is told the pool's size and slots."""

    def __init__(self, pool: SimulatedPool) -> None:
        self.pool, self.machine = pool, Machine()
        self.machine.advance(_T0)
        self.machine.take([facts.PoolCreated(_POOL, _T0, 0, pool.world.slots, pool.world.nodes)])

    def take(self, event: Event) -> None:
        head = (_POOL, _T0 + int(event.time * 1000), 0, event.job, event.task, event.node)
        self.machine.advance(_T0 + int(self.pool.time * 1000))
        if event.kind == "failure":
            self.machine.take([facts.ScheduleFail(*head, "JobPreparationTaskFailed", False, 1, 1, None, None, False)])
            self.tick()
        elif event.kind == "success":
            self.machine.take([facts.TaskNews(*head, facts.SUCCEEDED, "")])

    def on_job_end(self, job: str) -> None:
        """Azure Batch has no such event."""

    def tick(self) -> None:
        self.machine.advance(_T0 + int(self.pool.time * 1000))
        for command in self.machine.drain()[0]:
            records.obey(self.pool, command)


def run(trial: Trial) -> Cost:
    rng = Random(f"{Path(trial.scenario).name}/{trial.seed}")
    make = scenarios.SCENARIOS.get(trial.scenario)
    pool = SimulatedPool(make(rng) if make else scenarios.from_trace(Path(trial.scenario), rng), trial.seed)
    pool.reports_successes = trial.completions
    if trial.rule == OURS:
        rule = Poolwarden(pool)
    else:
        kind, *settings = OTHERS[trial.rule]
        rule = kind(pool, trial.completions, *(trial.settings or settings[trial.completions]))
    pool.on_job_end = rule.on_job_end
    for until in range(_STEP, int(pool.world.seconds) + 1, _STEP):
        for event in pool.run(until):
            rule.take(event)
        rule.tick()
    return pool.cost


def run_all(trials: Iterable[Trial]) -> dict[Trial, Cost]:
    trials = list(trials)
    with ProcessPoolExecutor() as workers:
        return dict(zip(trials, workers.map(run, trials, chunksize=4), strict=True))
