"""The job that each of the other contestants does: count schedule failures by pool and by node.

Arguments: HOST:PORT TOPIC FAILURES FOLDER. It prints one line of JSON once it has counted so many failures.
"""

import json
import os
import sys
import time

import msgspec

BOOTSTRAP, TOPIC, FAILURES, FOLDER = sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4]


class NodeInfo(msgspec.Struct, rename="camel", gc=False):
    pool_id: str
    node_id: str


class Body(msgspec.Struct, rename="camel", gc=False):
    node_info: NodeInfo


class Record(msgspec.Struct, rename="camel", gc=False):
    operation_name: str
    properties: Body


class Message(msgspec.Struct, rename="camel", gc=False):
    node_info: NodeInfo | None = None
    records: list[Record] | None = None


_decode = msgspec.json.Decoder(Message).decode
_began: list[float] = []


def failures(value: bytes) -> list[NodeInfo]:
    if not _began:
        _began.extend((time.time(), time.process_time()))
    message = _decode(value)
    if message.records is None:
        return [message.node_info]
    return [one.properties.node_info for one in message.records if one.operation_name == "TaskScheduleFailEvent"]


def finish(counts: dict[str, int]) -> None:
    seconds, cpu = time.time() - _began[0], time.process_time() - _began[1]
    with open("/proc/self/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) * 1024
    print(json.dumps({"seconds": seconds, "cpu": cpu, "peak": peak, "counts": counts}), flush=True)
    os._exit(0)
