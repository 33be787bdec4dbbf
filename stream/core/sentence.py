"""From a conviction to an exclusion: how long the node stays out, and the reason in words and as data."""

from collections import Counter
from typing import Any

from stream.core.judging import Verdict
from stream.core.model import POOL, Exclusion, Node
from stream.core.units import SECOND, duration, iso, plural
from stream.core.ward import Ward


def exclusion_for(ward: Ward, node: Node, verdict: Verdict) -> Exclusion:
    now, record = ward.state.clock, verdict.record
    times = [failure.time for failure in verdict.failures]
    sick_since = record.sick_since if record else min(times)
    return Exclusion(
        node.name,
        now,
        now + _length(ward, verdict),
        summary(ward, node, verdict),
        evidence(ward, verdict),
        hypothetical=ward.policy.mode == "observe",
        first=min(times),
        last=max(times),
        strikes=record.strikes + 1 if record else 1,
        sick_since=sick_since,
    )


def _length(ward: Ward, verdict: Verdict) -> int:
    policy = ward.policy
    length = verdict.record.length * 1.5 if verdict.record else policy.exclusion_seconds * SECOND
    return min(round(length / SECOND), policy.max_exclusion_seconds) * SECOND


def summary(ward: Ward, node: Node, verdict: Verdict) -> str:
    facts = evidence(ward, verdict)
    jobs = f"job {facts['jobIds'][0]}" if facts["jobs"] == 1 else plural(facts["jobs"], "job")
    text = f"{node.name} failed {plural(facts['failures'], 'time')} for {jobs}"
    text += f" within {duration(facts['seconds'] * SECOND)}"
    if verdict.successes:
        text += f" and finished {plural(verdict.successes, 'task')}"
    if verdict.record:
        text += f", after {plural(verdict.record.strikes, 'earlier exclusion')}"
    peers = facts["otherNodes"]
    others = "other nodes" if peers is None else f"the other {plural(peers, 'node')}"
    text += f"; {others} failed {plural(verdict.peer_failures, 'time')}"
    if verdict.scope != POOL:
        text += " for that job"
    if aside := ["jobs"] * bool(verdict.left_out) + ["tasks"] * verdict.left_out_tasks:
        text += f", not counting {' and '.join(aside)} that fail on many nodes"
    return text + "."


def evidence(ward: Ward, verdict: Verdict) -> dict[str, Any]:
    pool, failures = ward.pool, verdict.failures
    times = [failure.time for failure in failures]
    jobs = Counter([failure.job for failure in failures])
    return {
        "failures": len(failures),
        "tasks": len({(failure.job, failure.task) for failure in failures if failure.task}),
        "jobs": len(jobs),
        "jobIds": [pool.jobs[job].name for job, _ in jobs.most_common(5)],
        "codes": dict(Counter([failure.code for failure in failures if failure.code]).most_common(5)),
        "firstFailure": iso(min(times)),
        "lastFailure": iso(max(times)),
        "seconds": -(-(max(times) - min(times)) // SECOND),
        "successes": verdict.successes,
        "otherNodes": pool.size - 1 if pool.size else None,
        "otherNodesFailures": verdict.peer_failures,
        "expectedFailures": round(verdict.expected, 3),
        "jobsSetAside": [pool.jobs[job].name for job in verdict.left_out if job in pool.jobs],
        "surprise": round(verdict.surprise, 1),
        "bar": round(verdict.bar, 1),
        "earlierExclusions": verdict.record.strikes if verdict.record else 0,
    }
