"""Operators' requests, which come before everything automatic."""

from collections.abc import Iterable

from stream.core import exclusions, guards, review
from stream.core.commands import Reason
from stream.core.facts import ALL_POOLS, OperatorRequest
from stream.core.model import POOL, Controls, Exclusion, Override, State
from stream.core.units import LATEST, iso, plural
from stream.core.ward import Ward


class Refused(Exception):
    """The request changes nothing. The text says why."""


def for_pool(ward: Ward, request: OperatorRequest) -> str:
    """Carry out a request for one pool, and say what was done."""
    names = {name.lower(): name for name in reversed(request.nodes)}
    names = {key: _first_seen(ward, key, names[key]) for key in reversed(names)}
    scope = request.job.lower()
    match request.action:
        case "exclude":
            text = _exclude(ward, request, scope, names)
        case "release":
            text = _release(ward, request, scope, names)
        case "clear":
            text = _release(ward, request, scope, {key: one.name for key, one in ward.listed(scope).items()})
        case "protect":
            text = _protect(ward, request, names)
        case "unprotect":
            lifted = [key for key in names if ward.protected().pop(key, None)]
            text = f"{plural(len(lifted), 'node')} no longer protected"
        case "pause":
            text = _pause(ward.state, ward.key, request)
        case "resume":
            if (everywhere := ward.state.controls.get(ALL_POOLS)) and everywhere.pause:
                raise Refused(f"{everywhere.pause.by} paused all pools; resume them all")
            text = "automatic exclusions resumed" if ward.pause() else "it was not paused"
            if controls := ward.state.controls.get(ward.key):
                controls.pause = None
    review.reconsider(ward)
    return text


def for_all(state: State, wards: Iterable[Ward], request: OperatorRequest) -> str:
    if request.action == "pause":
        return _pause(state, ALL_POOLS, request)
    if request.action == "resume":
        for controls in state.controls.values():
            controls.pause = None
    for ward in wards:
        if request.action == "clear":
            exclusions.remove_all(ward, _reason(request, "cleared every list"))
        review.reconsider(ward)
    return "automatic exclusions resumed" if request.action == "resume" else "every list cleared"


def lapse_controls(state: State) -> tuple[bool, int | None]:
    """End the pauses and protections whose time is up. (Whether any ended, when the next one does.)"""
    ended, ends = False, []
    for key, controls in list(state.controls.items()):
        for name, one in [(None, controls.pause), *controls.protected.items()]:
            if one is None or one.until is None:
                continue
            if one.until > state.clock:
                ends.append(one.until)
                continue
            ended = True
            if name is None:
                controls.pause = None
            else:
                del controls.protected[name]
        if not (controls.pause or controls.protected):
            del state.controls[key]
    return ended, min(ends, default=None)


def _exclude(ward: Ward, request: OperatorRequest, scope: str, names: dict[str, str]) -> str:
    if scope != POOL and ward.job(scope, request.job) is None:
        raise Refused("there is no room for another job (policy.max_jobs)")
    if obstacle := guards.against_operator(ward, scope, names):
        raise Refused(f"{obstacle.reason}: {obstacle.text}")
    review.make_room(ward, scope, tuple(names))
    now, until = ward.state.clock, _until(ward.state, request)
    reason = _reason(request, f"excluded {plural(len(names), 'node')}")
    changed = {}
    for key, name in names.items():
        before = ward.listed(scope).get(key)
        if before and not before.hypothetical and before.expires == until:
            before.by, before.summary, before.evidence = request.by, reason.summary, reason.evidence
        else:
            changed[key] = Exclusion(name, now, until, reason.summary, reason.evidence, by=request.by)
    if changed:
        exclusions.add(ward, scope, changed, reason)
    return f"{plural(len(names), 'node')} excluded {_end(until, 'released')}"


def _release(ward: Ward, request: OperatorRequest, scope: str, names: dict[str, str]) -> str:
    """With no job named, `release` frees the nodes from every list, and `clear` empties the pool's own."""
    everywhere = scope == POOL and request.action == "release"
    freed: set[str] = set()
    for where in list(ward.pool.lists) if everywhere else [scope]:
        if keys := [key for key in names if key in ward.listed(where)]:
            exclusions.remove(ward, where, keys, _reason(request, f"released {plural(len(keys), 'node')}"))
            freed.update(keys)
    return f"{plural(len(freed), 'node')} released" if freed else "nothing to release"


def _protect(ward: Ward, request: OperatorRequest, names: dict[str, str]) -> str:
    state, until = ward.state, _until(ward.state, request)
    protected = state.controls.setdefault(ward.key, Controls(request.pool)).protected
    for key, name in names.items():
        protected[key] = Override(name, request.by, request.note, state.clock, until)
    for scope, listed in list(ward.pool.lists.items()):
        if keys := [key for key in names if key in listed]:
            exclusions.remove(ward, scope, keys, _reason(request, f"protected {plural(len(keys), 'node')}"))
    return f"{plural(len(names), 'node')} protected {_end(until, 'unprotected')}"


def _pause(state: State, key: str, request: OperatorRequest) -> str:
    until = _until(state, request)
    pause = Override(request.pool, request.by, request.note, state.clock, until)
    state.controls.setdefault(key, Controls(request.pool)).pause = pause
    return f"automatic exclusions paused {_end(until, 'resumed')}"


def _first_seen(ward: Ward, key: str, name: str) -> str:
    known = ward.pool.nodes.get(key) or next((x[key] for x in ward.pool.lists.values() if key in x), None)
    return known.name if known else ward.pool.inventory.get(key, name)


def _until(state: State, request: OperatorRequest) -> int | None:
    return None if request.for_ms is None else min(LATEST, state.clock + request.for_ms)


def _end(until: int | None, otherwise: str) -> str:
    return f"until {otherwise if until is None else iso(until)}"


def _reason(request: OperatorRequest, did: str) -> Reason:
    summary = f"{request.by} {did}" + (f": {request.note}" if request.note else ".")
    return Reason("operator", summary, {"by": request.by, "note": request.note, "requestId": request.request_id})
