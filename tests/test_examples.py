"""The example programs, and the schemas, held to what a real service reads and writes."""

import json
import subprocess
import sys

import jsonschema
import pytest

from tests.support import events
from tests.support.brokers import ROOT
from tests.support.deployment import eventually


def validate(name, value):
    jsonschema.validate(value, json.loads((ROOT / f"docs/schemas/{name}.json").read_text()))


def test_the_example_producer_and_consumer(kafka):
    service = kafka.run()
    subprocess.run(
        [sys.executable, ROOT / "examples/producer.py", kafka.bootstrap, kafka.prefix], check=True, timeout=90
    )
    eventually(lambda: service.metric("withheld_total", reason="required_node") == 1 and kafka.read("commands"))
    (first,) = kafka.messages("commands")
    kafka.send([first.value()], "commands", key=first.key())
    assert kafka.cli("release", "lab", "node-02").returncode == 0
    command = [sys.executable, ROOT / "examples/consumer.py", kafka.bootstrap, kafka.prefix]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as consumer:
        try:
            lines = [consumer.stdout.readline() for _ in range(2)]
        finally:
            consumer.kill()
    assert lines == [f'{kind}ExcludedNodes ["lab", "42", ["node-02"]]\n' for kind in ("Add", "Remove")]

    kafka.send([b"junk"])
    validate("dead-letter", eventually(lambda: kafka.read("dead_letters"))[0])
    for command in kafka.read("commands"):
        validate("command", command)
    for record in kafka.read("control"):
        validate("record", record)
    for message in kafka.messages("events"):
        if message.value() != b"junk":
            validate("record", json.loads(message.value()))
    validate("report", json.loads(kafka.cli("replay", "--json", ROOT / "examples/event.json").stdout))


@pytest.mark.parametrize("record", [events.own("PoolInventory"), events.own("OperatorRequest", action="reboot")])
def test_the_schema_refuses_what_the_service_would(record):
    with pytest.raises(jsonschema.ValidationError):
        validate("record", record)
