"""1,000 pools, 100,000 nodes and 1,000,000 waiting tasks: memory, stalls, restoring and handing over."""

import threading
import time
import uuid
from collections import Counter
from collections.abc import Iterator

import msgspec

from bench.speed import latency, measure
from bench.speed.measure import MIB
from stream.kafka.topics import JOURNAL_PARTITIONS
from stream.service.owner import CHECKPOINT_SECONDS
from tests.support import events
from tests.support.deployment import Process, eventually

POOLS, NODES, TASKS = 1000, 100, 1000  # nodes and tasks in each pool


def _messages() -> Iterator[bytes]:
    """Each node is in an inventory and has failed once. Ids are as long as Azure's, and as random."""
    for number in range(POOLS):
        pool, nodes = f"big-{number}", [f"tvmps_{uuid.uuid4().hex}{uuid.uuid4().hex}_d" for _ in range(NODES)]
        yield msgspec.json.encode(events.own("PoolInventory", pool, nodeNames=nodes))
        waiting = [
            events.body(nodes[n] if n < NODES else " ", f"job-{n % 4}", uuid.uuid4().hex[:16], pool)
            for n in range(TASKS)
        ]
        for start in range(0, TASKS, 50):
            yield msgspec.json.encode({"records": waiting[start : start + 50]})


def _owns_all(process: Process, since: float) -> float:
    def done() -> bool:
        latest = process.log().rpartition("owners: this process has ")[2]
        return latest.startswith(f"{JOURNAL_PARTITIONS} ") and process.get("/readyz")[0] == 200

    eventually(done, every=0.05)
    return time.time() - since


def run(bootstrap: str) -> None:
    with measure.deployment(bootstrap) as kafka:
        measure.preload(kafka, _messages(), Counter())
        service = kafka.start("run")
        measure.catch_up(kafka, [service])
        assert service.metric("waiting_tasks") >= POOLS * TASKS

        stop, scrapes = threading.Event(), []

        def scrape() -> None:
            while not stop.wait(5):
                began = time.time()
                service.get("/metrics")
                scrapes.append(time.time() - began)

        checkpoints = service.metric("checkpoints_total")
        (scraper := threading.Thread(target=scrape)).start()
        delays = latency.probe(kafka, CHECKPOINT_SECONDS + 10, rate=100)
        stop.set(), scraper.join()
        checkpoints = service.metric("checkpoints_total") - checkpoints
        print(f"through {checkpoints:.0f} checkpoints and {len(scrapes)} scrapes: {latency.describe(delays)}")
        print(f"a scrape takes {measure.spread(scrapes, '.1f')} s")
        print(f"the checkpoints hold {service.metric('checkpoint_size_bytes') / 1e6:.0f} MB")
        print(f"peak memory: {measure.memory(service.child.pid) / MIB:.0f} MiB")

        service.stop()
        began, first = time.time(), kafka.start("run")
        print(
            f"from start to ready: {_owns_all(first, began):.1f} s, in {measure.memory(first.child.pid) / MIB:.0f} MiB"
        )
        for end in ("stop", "kill"):
            second = kafka.run()
            eventually(lambda: second.metric("partition_owned") == JOURNAL_PARTITIONS / 2, every=1)  # noqa: B023
            kafka.send([events.body(pool=f"big-{number}") for number in range(POOLS)])  # so that checkpoints are due
            time.sleep(1)
            began = time.time()
            getattr(first, end)()
            print(f"half of it is working again {_owns_all(second, began):.1f} s after a {end}", flush=True)
            first = second
        assert first.metric("schedule_retries_total") >= POOLS * TASKS
        kafka.delete("events")
