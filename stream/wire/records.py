"""One record to one fact. Every check on a field is made here, so the core can trust what it is given."""

import re
from functools import lru_cache
from typing import Any, Final

from xxhash import xxh3_64_intdigest

from stream.core import facts
from stream.core.facts import Fact, ScheduleFail, TaskNews
from stream.wire import limits, loose, own, times
from stream.wire.azure import Body, ExecutionInfo, NodeInfo, PoolBody, Record, SchedulingError
from stream.wire.limits import ID_CHARS

DEFAULT_ACCOUNT: Final = "default"

_SCHEDULE_FAIL = "taskschedulefailevent"
_START, _REQUEUE = "taskstartevent", "taskrequeueevent"
_FAIL, _COMPLETE = "taskfailevent", "taskcompleteevent"
_TASK_EVENTS = frozenset((_SCHEDULE_FAIL, _START, _REQUEUE, _FAIL, _COMPLETE))
_CREATE, _RESIZE, _DELETE = "poolcreateevent", "poolresizecompleteevent", "pooldeletecompleteevent"
_OWN = {kind.__name__.lower(): kind for kind in own.KINDS}
_PROVIDER = re.compile(r"/providers/([^/]+)/([^/]+)/([^/]+)")
_NO_ERROR, _NO_NODE, _NOT_RUN = SchedulingError(), NodeInfo(), ExecutionInfo()


class Invalid(Exception):
    """A record that cannot be used. The detail says what was expected, what was found, and where."""

    def __init__(self, reason: str, detail: str) -> None:
        self.reason, self.detail = reason, detail


class Unusual(Exception):
    """The record is no plain task event, and must be read again by `from_object`."""


def from_struct(record: Record, timestamp: int) -> Fact | None:
    """The quick way, for the task events that make up nearly all input. None if it is of no use."""
    operation = record.operation_name
    if operation is None:
        if record.node_info is None or record.task_name is not None:
            raise Unusual
        pool = _account(record.account, record.resource_id) if record.account or record.resource_id else ""
        time = timestamp if record.time is None else _moment(record.time, timestamp)[0]
        if pool is None:
            return None
        kind = _SCHEDULE_FAIL if record.execution_info is None else _guess(record)
        return _task_event(kind, record, pool or DEFAULT_ACCOUNT, time, None, "$")
    operation = operation.lower()
    if operation not in _TASK_EVENTS or record.properties is None:
        raise Unusual
    account = _account(record.account, record.resource_id)
    if account is None:
        return None
    time, ticks = _moment(record.time, timestamp)
    return _task_event(operation, record.properties, account, time, ticks, "$.properties")


def from_object(given: dict[str, Any], timestamp: int, control: bool) -> Fact | None:
    """Any record. Raises Invalid or msgspec.ValidationError."""
    given = loose.folded(given)
    head = {name: given.get(name) for name in ("time", "resourceid", "account", "operationname")}
    if not isinstance(head["time"], str):
        head["time"] = str(head["time"]) if isinstance(head["time"], int | float) else None
    if isinstance(head["resourceid"], str) and _account(None, head["resourceid"]) is None:
        return None
    record = loose.convert(head, Record)
    account = _account(record.account, record.resource_id) or DEFAULT_ACCOUNT
    time, ticks = _moment(record.time, timestamp)
    operation = (record.operation_name or "").strip().lower()
    properties = loose.as_object(given.get("properties"))
    if not operation:
        return _bare(given, account, time)
    if "metricname" in given:
        return None
    special = isinstance(properties, dict) and any(key.lower() == "taskname" for key in properties)
    if not (special or operation in _TASK_EVENTS or operation in _OWN or operation in (_CREATE, _RESIZE, _DELETE)):
        return None
    if not isinstance(properties, dict):
        found = "nothing" if properties is None else f"`{type(properties).__name__}`"
        raise Invalid("invalid_record", f"Expected an object, got {found} - at `$.properties`")
    if kind := _OWN.get(operation):
        if kind in (own.OperatorRequest, own.CommandResult) and not control:
            where = "$.operationName"
            raise Invalid(
                "control_only",
                f"Expected an event, got {kind.__name__}, which belongs on the control topic - at `{where}`",
            )
        return _own(_within(properties, kind), account, time, ticks)
    if operation in (_CREATE, _RESIZE, _DELETE):
        return _pool_event(operation, _within(properties, PoolBody), account, time, ticks)
    body = _within(properties, Body)
    if body.task_name and not body.id:
        return _special_task(body, account, time, ticks)
    return _task_event(operation, body, account, time, ticks, "$.properties") if operation in _TASK_EVENTS else None


def _within(properties: dict[str, Any], kind: Any) -> Any:
    try:
        return loose.convert(properties, kind)
    except ValueError as error:
        text = str(error)
        text = text.replace("`$", "`$.properties") if "`$" in text else f"{text} - at `$.properties`"
        raise invalid_value(text) from None


def invalid_value(message: str) -> Invalid:
    """From what msgspec says of a value of the wrong type, or out of range."""
    return Invalid("over_limit" if re.search(r"` [<>]=? ", message) else "invalid_record", message[:500])


def _bare(given: dict[str, Any], account: str, time: int) -> Fact | None:
    if given.keys() & {"jobid", "nodeinfo", "schedulingerror", "executioninfo"}:
        body = loose.convert(given, Body)
        if body.task_name and not body.id:
            return _special_task(body, account, time, None)
        return _task_event(_guess(body), body, account, time, None, "$")
    for operation, signs in (
        (_RESIZE, {"currentdedicatednodes", "currentdedicated"}),
        (_CREATE, {"vmsize", "taskslotspernode", "maxtaskspernode"}),
    ):
        if given.keys() & signs:
            return _pool_event(operation, loose.convert(given, PoolBody), account, time, None)
    if given.keys() & {"resourceid", "metricname", "category"} or given.keys() >= {"id", "starttime"}:
        return None
    keys = ", ".join(sorted(given))[:120] or "no fields"
    raise Invalid(
        "not_an_event", f"Expected an event body, a record or an envelope, got an object with {keys} - at `$`"
    )


def _guess(body: Body) -> str:
    """The event that a bare body is of."""
    info = body.execution_info
    if info is None or body.scheduling_error is not None:
        return _SCHEDULE_FAIL
    return _COMPLETE if info.result or info.exit_code is not None else _START


def _task_event(operation: str, body: Body, account: str, time: int, ticks: int | None, at: str) -> Fact:
    where = body.node_info or _NO_NODE
    pool, job, task = (where.pool_id or "").strip(), (body.job_id or "").strip(), (body.id or "").strip()
    node = (where.node_id or "").strip()
    if not (pool and job and task) or len(pool) + len(job) + len(task) + len(node) > ID_CHARS:
        _id(pool, f"{at}.nodeInfo.poolId"), _id(job, f"{at}.jobId"), _id(task, f"{at}.id")
        _id(node, f"{at}.nodeInfo.nodeId", required=False)
    pool = f"{account}/{pool}"
    version = body.system_task_version
    identity = 0 if ticks is None else _identity(f"{ticks}\0{operation}\0{pool}\0{job}\0{task}\0{version}\0{node}")
    if operation == _SCHEDULE_FAIL:
        error = body.scheduling_error or _NO_ERROR
        code = (error.code or "").strip()[:ID_CHARS]
        many, constraints = body.multi_instance_settings, body.constraints
        return ScheduleFail(
            pool,
            time,
            identity,
            job,
            task,
            node,
            code,
            "slot" in f"{code} {error.message}".lower(),
            body.required_slots or 1,
            (many.number_of_instances if many else 1) or 1,
            version,
            constraints.max_task_retry_count if constraints else None,
            body.task_type not in ("User", None) and (body.task_type or "").strip().lower() == "jobmanager",
        )
    what, code = (facts.STARTED if operation == _START else facts.REQUEUED), ""
    if operation in (_FAIL, _COMPLETE):
        failed, code = _result(body.execution_info or _NOT_RUN)
        if operation == _FAIL:
            what = facts.FAILED
        elif failed is not None:
            what = facts.COMPLETED_BADLY if failed else facts.SUCCEEDED
    return TaskNews(pool, time, identity, job, task, node, what, code)


def _result(info: ExecutionInfo) -> tuple[bool | None, str]:
    """(Whether it failed, or None if nothing tells; its error code)"""
    code = ((info.scheduling_error or _NO_ERROR).code or "").strip()[:ID_CHARS]
    if result := (info.result or "").strip().lower():
        return result != "success", code
    if code or info.exit_code is not None or info.end_time:
        return bool(code) or info.exit_code != 0, code  # no exit code: the command never started
    return None, code


def _special_task(body: Body, account: str, time: int, ticks: int | None) -> Fact | None:
    failed, code = _result(body.execution_info or _NOT_RUN)
    where = body.node_info or _NO_NODE
    node = _id(where.node_id, "$.properties.nodeInfo.nodeId", required=False)
    job = _id(body.job_id, "$.properties.jobId", required=False)
    if not (failed and node and job and "prep" in f"{body.task_type} {body.task_name}".lower()):
        return None
    pool = f"{account}/{_id(where.pool_id, '$.properties.nodeInfo.poolId')}"
    identity = 0 if ticks is None else _identity(f"{ticks}\0special\0{pool}\0{job}\0{node}")
    return facts.NodeFailure(pool, time, identity, job, node, code, False)


def _pool_event(operation: str, body: PoolBody, account: str, time: int, ticks: int | None) -> Fact | None:
    pool = f"{account}/{_id(body.id or body.pool_id, '$.properties.id')}"
    identity = 0 if ticks is None else _identity(f"{ticks}\0{operation}\0{pool}")
    if operation == _DELETE:
        return facts.PoolDeleted(pool, time, identity)
    if operation == _CREATE:
        size = (body.target_dedicated_nodes or body.target_dedicated or 0) + (body.target_low_priority_nodes or 0)
        slots = body.task_slots_per_node or body.max_tasks_per_node or None
        return facts.PoolCreated(pool, time, identity, slots, size or None)
    dedicated = body.current_dedicated if body.current_dedicated_nodes is None else body.current_dedicated_nodes
    if dedicated is None and body.current_low_priority_nodes is None:
        return None
    return facts.PoolResized(pool, time, identity, (dedicated or 0) + (body.current_low_priority_nodes or 0))


def _own(body: own.Own, account: str, time: int, ticks: int | None) -> Fact:
    pool = f"{account}/{_id(body.pool_id, '$.properties.poolId')}"
    if isinstance(body, own.PoolInventory):
        return facts.Inventory(pool, time, 0, _names(body.node_names), body.task_slots_per_node or None)
    if isinstance(body, own.OperatorRequest):
        return _request(body, pool, time)
    if isinstance(body, own.CommandResult):
        command_id, detail = _id(body.command_id, "$.properties.commandId"), _text(body.detail)
        return facts.CommandResult(pool, time, 0, command_id, _names(body.node_names), body.outcome, detail)
    job = _id(body.job_id, "$.properties.jobId")
    if isinstance(body, own.JobEnded):
        return facts.JobEnded(pool, time, 0, job)
    if isinstance(body, own.JobRequirements):
        required = _names(body.required_nodes or [], "requiredNodes")
        nodes, slots = body.min_nodes or 0, body.min_slots or 0
        return facts.JobRequirements(pool, time, 0, job, required, nodes, slots, body.rerunnable)
    node = _id(body.node_name, "$.properties.nodeName")
    moment = time * times.TICKS_PER_MS if ticks is None else ticks
    identity = _identity(f"{moment}\0nodefailure\0{pool}\0{job}\0{node}")
    return facts.NodeFailure(pool, time, identity, job, node, (body.code or "").strip()[:ID_CHARS], True)


def _request(body: own.OperatorRequest, pool: str, time: int) -> Fact:
    nodes = _names(body.node_names or [])
    job = _id(body.job_id, "$.properties.jobId", required=False)
    takes_nodes = body.action not in ("pause", "resume", "clear")
    if body.pool_id.strip() == facts.ALL_POOLS:
        if takes_nodes or job:
            found = f"{body.action} for one job" if job else body.action
            raise Invalid(
                "invalid_record",
                f"Expected pause, resume or clear for all pools, got {found} - at `$.properties.action`",
            )
        pool = facts.ALL_POOLS
    if takes_nodes and not nodes:
        raise Invalid("invalid_record", f"Expected nodes to {body.action}, got none - at `$.properties.nodeNames`")
    for_ms = None if body.for_seconds is None else max(1, round(body.for_seconds * 1000))
    request_id = _id(body.request_id, "$.properties.requestId", required=False)
    by = _text(body.by)[:ID_CHARS] or "an operator"
    return facts.OperatorRequest(pool, time, 0, body.action, job, nodes, for_ms, request_id, by, _text(body.note))


def _account(account: str | None, resource_id: str | None) -> str | None:
    """None for a record of another service."""
    if resource_id and len(resource_id) > 4 * ID_CHARS:
        raise Invalid(
            "over_limit",
            f"Expected at most {4 * ID_CHARS} characters, got {len(resource_id)} - at `$.resourceId`",
        )
    from_resource = _resource_account(resource_id) if resource_id else DEFAULT_ACCOUNT
    if from_resource is None or not account:
        return from_resource
    if "/" in (name := _id(account, "$.account", required=False)):
        raise Invalid("invalid_record", f"Expected a name with no slash, got {name!r} - at `$.account`")
    return name or from_resource


@lru_cache(1024)
def _resource_account(resource_id: str) -> str | None:
    match = _PROVIDER.search(resource_id.lower())
    if match is None:
        return DEFAULT_ACCOUNT
    if match[1] != "microsoft.batch":
        return None
    return _id(match[3], "$.resourceId", required=False) or DEFAULT_ACCOUNT


def _moment(text: str | None, timestamp: int) -> tuple[int, int | None]:
    """(The time in milliseconds; the record's own time in full, if it has one)"""
    ticks = times.ticks(text) if text else None
    return (timestamp, None) if ticks is None else (ticks // times.TICKS_PER_MS, ticks)


def _identity(text: str) -> int:
    return xxh3_64_intdigest(text.lower().encode()) >> 4 or 1  # 60 bits make a smaller int than 64


def _id(value: str | None, where: str, required: bool = True) -> str:
    text = (value or "").strip()
    if len(text) > ID_CHARS:
        raise Invalid("over_limit", f"Expected at most {ID_CHARS} characters, got {len(text)} - at `{where}`")
    if required and not text:
        raise Invalid("invalid_record", f"Expected an id, got nothing - at `{where}`")
    return text


def _names(names: list[str], field: str = "nodeNames") -> list[str]:
    where = f"$.properties.{field}"
    if (size := len("".join(names).encode()) + 3 * len(names)) > limits.NAME_LIST_BYTES:
        raise Invalid(
            "over_limit",
            f"Expected at most {limits.NAME_LIST_BYTES} bytes of names, got {size} - at `{where}`",
        )
    return [name for one in names if (name := _id(one, where, required=False))]


def _text(value: str | None) -> str:
    return (value or "").strip()[: limits.TEXT_CHARS]
