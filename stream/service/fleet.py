"""A read-only copy of every partition's state. It needs the broker, and no running process."""

import asyncio
from collections.abc import Iterator

from stream.config import Settings
from stream.core.ward import Ward
from stream.service import layout, replica
from stream.service.context import Context
from stream.service.log import Log
from stream.service.replica import Replica

_OVERDUE = 60_000


class Fleet:
    def __init__(self, context: Context, replicas: list[Replica]) -> None:
        self.context, self.replicas = context, replicas

    @classmethod
    async def read(cls, log: Log, settings: Settings) -> "Fleet":
        context = await layout.open_context(log, settings)
        copies = [replica.read_only(context, number) for number in range(context.partitions)]
        return cls(context, await asyncio.gather(*copies))

    def wards(self) -> Iterator[Ward]:
        return (ward for one in self.replicas for ward in one.machine.wards.values())

    def is_unattended(self, now_ms: int) -> bool:
        """Whether a deadline has long passed, which an owner would have seen to."""
        deadlines = (one.machine.next_deadline() for one in self.replicas)
        return any(deadline is not None and deadline < now_ms - _OVERDUE for deadline in deadlines)
