"""From the sending of a deciding event to its command being read back, while other events flow."""

import json
import threading
import time
from collections import Counter
from statistics import quantiles

from confluent_kafka import Consumer, Producer, TopicPartition

from bench.speed import loads, measure
from tests.support import events
from tests.support.deployment import Deployment


def probe(kafka: Deployment, seconds: float, rate: int = 1000) -> list[float]:
    """In milliseconds. Ten nodes fall sick each second, each in a pool of its own."""
    topic, sent, delays = kafka.topic("events"), {}, []
    producer = Producer(
        kafka.client | {"linger.ms": 1, "sticky.partitioning.linger.ms": 0, "socket.nagle.disable": True}
    )
    consumer = Consumer(kafka.client | {"group.id": "probe", "fetch.wait.max.ms": 50})
    consumer.assign([TopicPartition(kafka.topic("commands"), 0, 0)])
    background = list(loads.messages(loads.LOADS[0], int(seconds * rate), events.now(), Counter()))

    def send() -> None:
        began = time.time()
        for number, message in enumerate(background):
            time.sleep(max(0, began + number / rate - time.time()))
            producer.produce(topic, message)
            if number % (rate // 10) == 0:
                pool = f"probe-{began}-{number}"
                sent[pool] = time.time()
                producer.produce(topic, json.dumps([events.body("sick", pool=pool)] * 5))
        producer.flush()

    (sender := threading.Thread(target=send)).start()
    while sender.is_alive() or sent:
        if (message := consumer.poll(0.5)) and (at := sent.pop(json.loads(message.value())["poolId"], None)):
            delays.append((time.time() - at) * 1000)
    consumer.close()
    return delays


def describe(delays: list[float]) -> str:
    cuts = quantiles(delays, n=100)
    return f"median {cuts[49]:.0f} ms, p99 {cuts[98]:.0f} ms, longest {max(delays):.0f} ms of {len(delays)}"


def run(bootstrap: str) -> None:
    with measure.deployment(bootstrap) as kafka:
        service = kafka.run()
        probe(kafka, 10)  # the broker's compiler, and our connections
        before = measure.cpu(service)
        print(f"event to command at 1,000 events a second: {describe(probe(kafka, 60))}")
        print(f"CPU at that rate: {(measure.cpu(service) - before) / 60:.0%}")
        time.sleep(10)
        before = measure.cpu(service)
        time.sleep(60)
        print(f"CPU when idle: {(measure.cpu(service) - before) / 60:.2%}", flush=True)
