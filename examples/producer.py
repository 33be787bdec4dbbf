"""What a scheduler of your own would send: python examples/producer.py HOST:PORT [PREFIX]

It submits a job that needs node-01, and then fails the job's tasks on node-01 and on node-02.
Only node-02 is excluded.
"""

import asyncio
import json
import sys
from datetime import UTC, datetime

from aiokafka import AIOKafkaProducer


async def main(bootstrap: str, prefix: str = "poolwarden") -> None:
    async with AIOKafkaProducer(bootstrap_servers=bootstrap, enable_idempotence=True) as producer:

        async def send(operation: str, **properties: object) -> None:
            # With a time of its own, a record that is sent twice counts once.
            record = {"time": datetime.now(UTC).isoformat(), "operationName": operation, "properties": properties}
            # A key is not needed. This one keeps the job's needs ahead of its failures.
            await producer.send_and_wait(f"{prefix}.events", json.dumps(record).encode(), key=b"lab")

        await send("PoolInventory", poolId="lab", nodeNames=[f"node-{n:02}" for n in range(1, 21)], taskSlotsPerNode=4)
        await send("JobRequirements", poolId="lab", jobId="42", requiredNodes=["node-01"], minNodes=2, rerunnable=True)
        for node in ("node-01", "node-02"):
            for task in range(5):
                where, error = {"poolId": "lab", "nodeId": node}, {"code": "JobPreparationTaskFailed"}
                await send(
                    "TaskScheduleFailEvent", jobId="42", id=f"{node}-{task}", nodeInfo=where, schedulingError=error
                )


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
