"""Acts once on each command: python examples/consumer.py HOST:PORT [PREFIX]

A command may be published twice, so skip any whose sequence is not above the greatest seen for its key.
A real consumer would keep `greatest` with whatever it changes.
"""

import asyncio
import json
import sys
from datetime import UTC, datetime

from aiokafka import AIOKafkaConsumer


async def main(bootstrap: str, prefix: str = "poolwarden") -> None:
    greatest: dict[bytes, int] = {}
    async with AIOKafkaConsumer(
        f"{prefix}.commands", bootstrap_servers=bootstrap, auto_offset_reset="earliest"
    ) as topic:
        async for message in topic:
            command = json.loads(message.value)
            if command["sequence"] <= greatest.get(message.key, -1):
                continue
            greatest[message.key] = command["sequence"]
            if command["expiresAt"] and datetime.fromisoformat(command["expiresAt"]) <= datetime.now(UTC):
                continue
            print(command["type"], json.dumps([command["poolId"], command["jobId"], command["nodeNames"]]), flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
