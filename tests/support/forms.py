"""One set of events, and every form in which it may be saved. Each form is a function from records to bytes."""

import csv
import gzip
import io
import json
from datetime import datetime

from tests.support.events import failure, record, shortage, success, task_event

NOON = 1_773_489_600_000  # 2026-03-14T12:00:00Z
GUID = "0f8fad5b-d9cb-469f-a165-70867728950e"
_LAB = {"account": "lab"}
_DISK = {"exitCode": None, "result": "Failure", "schedulingError": {"code": "DiskFull", "details": []}}

RECORDS = [
    record(
        "PoolCreateEvent", {"id": "pool-01", "taskSlotsPerNode": 4, "targetDedicatedNodes": 20}, NOON - 9000, **_LAB
    ),
    *(failure(NOON + n * 1000, "node-07", job=f"job-{n % 3}", task=f"t{n}", **_LAB) for n in range(4)),
    task_event("TaskFailEvent", NOON + 5000, "node-07", job="job-1", task="t9", **_LAB, **_DISK),
    task_event("TaskCompleteEvent", NOON + 6000, "node-07", job="job-1", task="t9", **_LAB, **_DISK),
    success(NOON + 7000, "node-02", job="job-0", task="t0", **_LAB),
    task_event("TaskStartEvent", NOON + 8000, "node-03", job="job-1", task="t1", retryCount=1, **_LAB),
    shortage(NOON + 9000, job=GUID, task="1200", slots=1200, instances=2, pool="Größe", **_LAB),
    shortage(NOON + 3_601_000, task="late", slots=8, **_LAB),
    shortage(NOON + 3_601_000, task="late", slots=8, **_LAB),
    record("PoolResizeStartEvent", {"id": "pool-01"}, NOON + 9500, **_LAB),
]


def _flatten(value, path=()):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flatten(inner, (*path, key))
    elif value is not None and value != []:
        suffix = "d" if isinstance(value, int) else "g" if value == GUID else "s"
        yield "_".join((*path, suffix)), value


def rows(records, time="TimeGenerated", spell=None):
    """As Log Analytics has them: flat, newest first, and with every column in every row."""
    flat = []
    for one in reversed(records):
        when = spell(datetime.fromisoformat(one["time"])) if spell else one["time"]
        head = {time: when, "ResourceId": one["resourceId"], "OperationName": one["operationName"]}
        flat.append(head | dict(_flatten(one["properties"])))
    columns = dict.fromkeys(column for row in flat for column in row)
    return [{column: row.get(column, "" if column.endswith("_s") else None) for column in columns} for row in flat]


def table(records, delimiter=",", above="", header=str, encoding="utf-8", spell=None, **dialect):
    found, text = rows(records, "TimeGenerated [UTC]", spell), io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, **dialect)
    writer.writerows([map(header, found[0]), *(row.values() for row in found)])
    return (above + text.getvalue()).encode(encoding)


def lines(values, end="\n", **options):
    return "".join(json.dumps(value, ensure_ascii=False, **options) + end for value in values).encode()


def _mapped(value, key=str, leaf=lambda value: value):
    if isinstance(value, dict):
        return {key(name): _mapped(inner, key, leaf) for name, inner in value.items()}
    return leaf(value)


def _reply(records):
    found = rows(records)
    columns = [{"name": name, "type": "string"} for name in found[0]]
    return lines([{"tables": [{"name": "PrimaryResult", "columns": columns, "rows": [[*r.values()] for r in found]}]}])


def _us(when):
    return f"{when.month}/{when.day}/{when.year}, {when.hour % 12 or 12}:{when:%M:%S.%f}"[:-3] + f" {when:%p}"


FORMS = {
    "lines": lines,
    "lines-crlf-bom": lambda r: b"\xef\xbb\xbf" + lines(r, "\r\n\r\n"),
    "lines-reversed": lambda r: lines(r[::-1]),
    "array": lambda r: lines([r], indent=2),
    "envelope": lambda r: lines([{"records": r}], end=""),
    "envelope-a-line": lambda r: lines({"records": r[n : n + 3]} for n in range(0, len(r), 3)),
    "array-of-envelopes": lambda r: lines([[{"records": r[:4]}, {"records": r[4:]}]]),
    "documents": lambda r: lines(r, indent=4),
    "documents-with-no-gap": lambda r: lines(r, end=""),
    "gzip": lambda r: gzip.compress(lines(r)),
    "gzip-joined": lambda r: gzip.compress(lines(r[:5])) + gzip.compress(lines(r[5:])),
    "utf-16": lambda r: lines([r], indent=1).decode().encode("utf-16"),
    "utf-16-be-no-mark": lambda r: lines(r).decode().encode("utf-16-be"),
    "properties-as-text": lambda r: lines(one | {"properties": json.dumps(one["properties"])} for one in r),
    "capital-keys": lambda r: lines(_mapped(one, key=lambda name: name[0].upper() + name[1:]) for one in r),
    "numbers-as-text": lambda r: lines(_mapped(one, leaf=lambda v: f"{v}.0" if type(v) is int else v) for one in r),
    "rows": lambda r: lines([rows(r)], indent=2),
    "rows-a-line": lambda r: lines(rows(r)),
    "query-reply": _reply,
    "csv": table,
    "csv-portal": lambda r: table(r, encoding="utf-8-sig", spell=_us),
    "csv-german-excel": lambda r: table(r, ";", "sep=;\r\n", encoding="cp1252", spell=lambda t: f"{t:%d.%m.%Y %X}"),
    "csv-british": lambda r: table(r, spell=lambda t: f"{t:%d/%m/%Y %X}", lineterminator="\n\n"),
    "csv-powershell": lambda r: table(r, above="#TYPE System.Object\r\n", encoding="utf-16", quoting=csv.QUOTE_ALL),
    "csv-title-and-capitals": lambda r: table(r, above="Batch events, March\n,,\n\n", header=str.upper),
    "tsv-month-names": lambda r: table(r, "\t", spell=lambda t: f"{t:%b %d, %Y %X}"),
    "csv-gzip": lambda r: gzip.compress(table(r, "|")),
}
