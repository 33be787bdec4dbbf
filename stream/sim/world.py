"""What a simulated pool is like, and what goes wrong in it. Times are seconds from the start."""

from dataclasses import dataclass, field
from typing import Literal


@dataclass(frozen=True)
class Fault:
    """
    node       `nodes` fail `share` of their tasks
    one_job    `nodes` fail the tasks of whichever job is in `lane`
    avoided    `nodes` fail each job once, and the scheduler then keeps that job away by itself
    job        the job in `lane` fails wherever it goes
    task       one task fails wherever it goes, and is retried all along
    outage     `share` of all tasks fail
    shortage   `tasks` large tasks find no room, and are retried all along
    """

    kind: Literal["node", "one_job", "avoided", "job", "task", "outage", "shortage"]
    start: float
    end: float
    nodes: tuple[int, ...] = ()
    share: float = 1.0
    lane: int = 0
    tasks: int = 0


@dataclass(frozen=True)
class World:
    nodes: int = 50
    slots: int = 2
    lanes: int = 4  # jobs that run side by side; when one ends, the next takes its lane
    job_tasks: int = 300
    task_seconds: float = 120
    failure_seconds: float = 10  # how long a failed attempt holds its slot
    background: float = 0.005  # the share of attempts that fail for no lasting reason
    delay: tuple[float, float] = (1, 5)  # from an event to its arrival
    seconds: float = 4 * 3600
    faults: tuple[Fault, ...] = field(default=())
