"""A pool that always has work: it places tasks, fails and retries them, and obeys exclusions. No I/O."""

import random
from collections import Counter, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from heapq import heappop, heappush
from itertools import count
from math import exp
from statistics import NormalDist
from typing import Literal, NamedTuple

from stream.sim.world import Fault, World

_RETRIES = 10  # then a task is given up, unless a fault has it retried all along
_SHORTAGE_SLOTS = 2
#: Task lengths are log-normal, with a mean of 1.
_LENGTHS = [exp(NormalDist(-0.125, 0.5).inv_cdf((n + 0.5) / 1000)) for n in range(1000)]


class Event(NamedTuple):
    time: float
    kind: Literal["failure", "success", "shortage", "start"]
    job: str
    task: str
    node: str  # empty for a shortage
    slots: int = 1


@dataclass
class _Job:
    name: str
    lane: int
    unstarted: int
    retry: deque[tuple[str, int]] = field(default_factory=deque)  # task, failures so far
    avoids: set[int] = field(default_factory=set)


@dataclass
class Cost:
    wasted: int = 0  # attempts that failed because their node was sick
    kept_out: float = 0.0  # task-lengths of healthy capacity
    pool_wide: int = 0
    pool_wide_on_sick: int = 0

    @property
    def total(self) -> float:
        return self.wasted + self.kept_out


class SimulatedPool:
    def __init__(self, world: World, seed: int) -> None:
        self.world, self.time, self.cost = world, 0.0, Cost()
        self.names = [f"node-{number:02}" for number in range(world.nodes)]
        self.sent: Counter[str] = Counter()  # events delivered, by kind
        #: (node, job or None) for each exclusion in force
        self.excluded: set[tuple[str, str | None]] = set()
        self.reports_successes = True
        self.on_job_end: Callable[[str], None] = lambda _: None
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self._random = random.Random(seed)
        self._serial = count()
        self._job_numbers = count(1)
        self._agenda: list[tuple[float, int, Callable[..., None], tuple[object, ...]]] = []
        self._delivered: list[Event] = []
        self._active: list[Fault] = []
        self._idle = [0] * world.nodes
        self._particular: set[int] = set()  # nodes that some job has been kept from
        self._charged = 0.0
        self._jobs = [self._new_job(lane) for lane in range(world.lanes)]
        for job in self._jobs:  # begin in mid-flow
            job.unstarted = self._random.randint(1, job.unstarted)
        for node in range(world.nodes):
            for _ in range(world.slots):
                self._at(self._random.uniform(0, world.task_seconds), self._place, node)
        for fault in world.faults:
            self._at(fault.start, self._begin, fault)
            self._at(fault.end, self._end, fault)

    def run(self, until: float) -> Iterator[Event]:
        """The events that arrive up to then. `time` is that of the arrival, and commands may be obeyed meanwhile."""
        while self._agenda and self._agenda[0][0] <= until:
            self.time, _, step, arguments = heappop(self._agenda)
            step(*arguments)
            while self._delivered:
                event = self._delivered.pop()
                self.sent[event.kind] += 1
                yield event
        self.time = until
        self._charge()

    def exclude(self, node: str, job: str | None) -> None:
        if node in self._numbers and (node, job) not in self.excluded:
            self._charge()
            self.excluded.add((node, job))
            self._particular.add(self._numbers[node])
            if job is None:
                self.cost.pool_wide += 1
                self.cost.pool_wide_on_sick += self._was_sick(self._numbers[node])

    def release(self, node: str, job: str | None) -> None:
        if (node, job) in self.excluded:
            self._charge()
            self.excluded.remove((node, job))
            self._wake(self._numbers[node])

    def sick(self) -> list[str]:
        return [self.names[node] for fault in self._active for node in fault.nodes]

    def _at(self, time: float, step: Callable[..., None], *arguments: object) -> None:
        heappush(self._agenda, (time, next(self._serial), step, arguments))

    def _emit(self, event: Event) -> None:
        self._at(self.time + self._random.uniform(*self.world.delay), self._delivered.append, event)

    def _new_job(self, lane: int) -> _Job:
        tasks = self._random.randint(self.world.job_tasks // 2 + 1, self.world.job_tasks * 3 // 2 + 1)
        return _Job(f"job-{next(self._job_numbers):02}", lane, tasks)

    def _place(self, node: int) -> None:
        name, world, rng = self.names[node], self.world, self._random
        jobs = self._jobs
        if node in self._particular:
            jobs = [job for job in jobs if (name, job.name) not in self.excluded and node not in job.avoids]
        if not jobs or (name, None) in self.excluded:
            self._idle[node] += 1
            return
        job = jobs[int(rng.random() * len(jobs))]
        if job.retry:
            task, failures = job.retry.popleft()
        else:
            task, failures = f"task-{job.unstarted}", 0
            job.unstarted -= 1
        if self._fails(node, job, task):
            self._at(self.time + world.failure_seconds * rng.uniform(0.5, 1.5), self._fail, node, job, task, failures)
        else:
            length = world.task_seconds * _LENGTHS[int(rng.random() * len(_LENGTHS))]
            self._at(self.time + length, self._succeed, node, job, task)
        if job.unstarted <= 0 and not any(
            f.kind in ("job", "one_job", "task") and f.lane == job.lane for f in self._active
        ):
            self._charge()
            self._jobs[job.lane] = self._new_job(job.lane)
            self.on_job_end(job.name)
            for other in sorted(self._particular):
                self._wake(other)

    def _fails(self, node: int, job: _Job, task: str) -> bool:
        own = False
        for fault in self._active:
            if (
                (fault.kind == "outage" and self._random.random() < fault.share)
                or (fault.kind == "job" and fault.lane == job.lane)
                or (fault.kind == "task" and task == f"poison-{fault.start:.0f}")
            ):
                return True  # it would have failed on any node
            if node in fault.nodes and (fault.kind != "one_job" or fault.lane == job.lane):
                own = own or self._random.random() < fault.share
                if fault.kind == "avoided":
                    job.avoids.add(node)
                    self._particular.add(node)
        self.cost.wasted += own
        return own or self._random.random() < self.world.background

    def _fail(self, node: int, job: _Job, task: str, failures: int) -> None:
        self._emit(Event(self.time, "failure", job.name, task, self.names[node]))
        if failures < _RETRIES or task.startswith("poison"):
            job.retry.append((task, failures + 1))
        self._place(node)

    def _succeed(self, node: int, job: _Job, task: str) -> None:
        if self.reports_successes:
            self._emit(Event(self.time, "success", job.name, task, self.names[node]))
        self._place(node)

    def _wake(self, node: int) -> None:
        for _ in range(self._idle[node]):
            self._at(self.time, self._place, node)
        self._idle[node] = 0

    def _begin(self, fault: Fault) -> None:
        self._charge()
        self._active.append(fault)
        if fault.kind == "task":
            self._jobs[fault.lane].retry.append((f"poison-{fault.start:.0f}", 0))
        for number in range(fault.tasks):
            self._at(self.time + self._random.uniform(0, self.world.task_seconds), self._find_no_room, fault, number)

    def _end(self, fault: Fault) -> None:
        self._charge()
        self._active.remove(fault)

    def _find_no_room(self, fault: Fault, number: int) -> None:
        if fault in self._active:
            self._emit(Event(self.time, "shortage", "large-job", f"large-{number}", "", _SHORTAGE_SLOTS))
            self._at(self.time + self.world.task_seconds, self._find_no_room, fault, number)
        else:
            self._emit(Event(self.time, "start", "large-job", f"large-{number}", self._random.choice(self.names)))

    def _was_sick(self, node: int) -> bool:
        """Now, or when the events now arriving happened. A node that is wrong for one job only is not."""
        since = self.time - self.world.delay[1] - self.world.failure_seconds * 1.5
        faults = (fault for fault in self.world.faults if fault.kind in ("node", "avoided"))
        return any(node in fault.nodes and fault.start <= self.time and fault.end >= since for fault in faults)

    def _charge(self) -> None:
        """Add the healthy capacity kept out since the last change: each job has an equal claim on a node."""
        elapsed, self._charged = self.time - self._charged, self.time
        if not self.excluded:
            return
        world, lanes = self.world, {job.name: job.lane for job in self._jobs}
        pairs = set()
        for name, job in self.excluded:
            wanted = range(world.lanes) if job is None else [lanes[job]] if job in lanes else []
            pairs.update([(self._numbers[name], lane) for lane in wanted])
        for fault in self._active:
            sick_for = [fault.lane] if fault.kind == "one_job" else range(world.lanes)
            pairs.difference_update([(node, lane) for node in fault.nodes for lane in sick_for])
        self.cost.kept_out += len(pairs) / world.lanes * elapsed * world.slots / world.task_seconds
