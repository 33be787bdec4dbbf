"""Bytewax, with recovery on and a snapshot each second."""

from datetime import timedelta
from pathlib import Path

import bytewax.operators as op
import job
from bytewax.connectors.kafka import KafkaSource
from bytewax.dataflow import Dataflow
from bytewax.recovery import RecoveryConfig, init_db_dir
from bytewax.run import cli_main

latest, counted = {}, 0


def count(state, where):
    state = state or {"failures": 0, "nodes": {}}
    state["failures"] += 1
    if where.node_id != " ":
        state["nodes"][where.node_id] = state["nodes"].get(where.node_id, 0) + 1
    return state, state["failures"]


def watch(_, item):
    global counted
    latest[item[0]] = item[1]
    counted += 1
    if counted == job.FAILURES:
        job.finish(latest)


flow = Dataflow("count")
messages = op.input("in", flow, KafkaSource([job.BOOTSTRAP], [job.TOPIC], batch_size=1000))
by_pool = op.flat_map("decode", messages, lambda message: [(one.pool_id, one) for one in job.failures(message.value)])
op.inspect("watch", op.stateful_map("count", by_pool, count), watch)
init_db_dir(Path(job.FOLDER), 1)
cli_main(flow, epoch_interval=timedelta(seconds=1), recovery_config=RecoveryConfig(Path(job.FOLDER)))
