"""Quix Streams, with `group_by`, its state store and its changelog."""

from pathlib import Path

import job
from quixstreams import Application

latest, counted = {}, 0


def count(row, state):
    global counted
    state.set("failures", total := state.get("failures", 0) + 1)
    if row["node"] != " ":
        state.set(row["node"], state.get(row["node"], 0) + 1)
    latest[row["pool"]] = total
    counted += 1
    if counted == job.FAILURES:
        job.finish(latest)


app = Application(
    broker_address=job.BOOTSTRAP,
    consumer_group=Path(job.FOLDER).name,
    auto_offset_reset="earliest",
    state_dir=job.FOLDER,
    loglevel="WARNING",
)
frame = app.dataframe(app.topic(job.TOPIC, value_deserializer="bytes"))
frame = frame.apply(lambda value: [{"pool": w.pool_id, "node": w.node_id} for w in job.failures(value)], expand=True)
frame.group_by("pool").update(count, stateful=True)
app.run()
