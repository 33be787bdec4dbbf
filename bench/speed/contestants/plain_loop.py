"""The yardstick: aiokafka and msgspec, with no durable state."""

import asyncio
from collections import defaultdict

import job
from aiokafka import AIOKafkaConsumer


async def main() -> None:
    pools, nodes, counted = defaultdict(int), defaultdict(int), 0
    async with AIOKafkaConsumer(job.TOPIC, bootstrap_servers=job.BOOTSTRAP, auto_offset_reset="earliest") as consumer:
        while counted < job.FAILURES:
            for messages in (await consumer.getmany(timeout_ms=1000)).values():
                for message in messages:
                    for where in job.failures(message.value):
                        counted += 1
                        pools[where.pool_id] += 1
                        if where.node_id != " ":
                            nodes[where.pool_id, where.node_id] += 1
        job.finish(pools)


asyncio.run(main())
