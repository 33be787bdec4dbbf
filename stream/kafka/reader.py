"""Reads one partition with plain fetch requests, on a connection of its own so that it can wait there.

There is no position to lose, nothing read ahead, and no background task to die unseen.
"""

import asyncio
from typing import Any

from aiokafka.protocol.fetch import FetchRequest
from aiokafka.protocol.offset import OffsetRequest

from stream.kafka import batches
from stream.kafka.cluster import Cluster
from stream.kafka.errors import attempt, check
from stream.service.log import Batch, LogError, Partition

FETCH_BYTES = 2 * 2**20
_READ_COMMITTED, _EVERYTHING = 1, 0
_EARLIEST, _LATEST = -2, -1
_LEADER_IS_SETTLING = (3, 5, 6, 78)  # unknown partition, no leader, another leader, offsets not yet known
_TRIES = 10


class KafkaReader:
    def __init__(self, cluster: Cluster, partition: Partition) -> None:
        self._cluster, self._partition = cluster, partition
        self._connection: Any = None

    async def bounds(self) -> tuple[int, int]:
        topic, number = self._partition
        found = []
        for which in (_EARLIEST, _LATEST):
            part = await self._ask(OffsetRequest(-1, _EVERYTHING, [(topic, [(number, which)])]), 0)
            found.append(part[2][0] if isinstance(part[2], list) else part[3])
        return found[0], found[1]

    async def read(self, offset: int, wait: float = 0) -> Batch:
        topic, number = self._partition
        wanted = [(topic, [(number, offset, FETCH_BYTES)])]
        part = await self._ask(FetchRequest(round(wait * 1000), 1, FETCH_BYTES, _READ_COMMITTED, wanted), wait)
        _, _, end, stable, *rest, data = part
        aborted = next((field for field in rest if isinstance(field, list)), [])
        try:
            messages, following = batches.unpack(data or b"", offset, aborted)
        except Exception as error:
            raise LogError(f"cannot read {self._partition} from offset {offset}: {error}") from error
        return Batch(messages, following, stable if stable >= 0 else end)

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
            self._connection = None

    async def _ask(self, request: Any, wait: float) -> Any:
        """The reply's one partition."""
        try:
            async with attempt(f"read {self._partition}", self._cluster.profile.request_timeout + wait):
                for _ in range(_TRIES):
                    if self._connection is None or not self._connection.connected():
                        self.close()
                        self._connection = await self._cluster.open(await self._cluster.leader(self._partition), 60)
                    reply = await self._connection.send(request)
                    check(getattr(reply, "error_code", 0))
                    ((_, (part,)),) = reply.topics
                    if part[1] not in _LEADER_IS_SETTLING:
                        break
                    self.close()
                    await asyncio.sleep(0.1)
                check(part[1])
                return part
        except BaseException:
            self.close()  # a reply may still be on its way
            raise
