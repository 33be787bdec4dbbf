"""Is this node sick? The one question of this file; whether it may then go out is for guards.py.

A node is convicted when its failures are too many to be luck, given how its peers did in the same minutes.
Over each of three windows that end with its latest failure, it is weighed in two ways:

  by count   against the failures that one peer has in such a window (Poisson)
  by share   where successes are reported, against the share of tasks that fail elsewhere (binomial)

Surprise is the log of the likelihood ratio. The bar rises with the log of the pool's size, since a large
pool has more chances of bad luck, except for a node on probation, which was singled out beforehand.
The rest of the core knows only `verdicts`, `still_stands`, `weigh_up` and `Verdict`.
"""

from collections import Counter
from collections.abc import Iterable, Sequence
from math import log
from typing import Final, NamedTuple

from stream.core import evidence, survey
from stream.core.model import POOL, Exclusion, Failure, Node, Record, Tally
from stream.core.units import HORIZON, MINUTE
from stream.core.ward import Ward

WINDOWS: Final = (3, 10, 30)  # in minutes of the clock; any two minutes lie within three of these
#: This many failures in the shortest window always convict when no peer fails; one fewer on probation.
PLENTY: Final = 5
#: However sure the statistics, a node must fail this many times as much as its peers.
RATIO: Final = 2.5
#: Failures credited to the peers before any is seen, so that a short quiet spell is not taken for certainty.
PRIOR: Final = 0.3


class Verdict(NamedTuple):
    scope: str
    failures: list[Failure]
    peer_failures: int  # over the same minutes, and the same jobs
    expected: float  # of one node, if it were like its peers
    successes: int
    surprise: float
    bar: float
    left_out: tuple[str, ...]  # jobs that fail so widely that they were not counted, here or on the peers
    left_out_tasks: bool  # likewise, tasks that fail on three nodes
    record: Record | None  # set on probation

    @property
    def convicts(self) -> bool:
        return self.surprise >= self.bar


def verdicts(ward: Ward, key: str, node: Node) -> list[Verdict]:
    """The convictions of a node that it is not yet excluded for, the pool's first."""
    if key in ward.listed(POOL):
        return []
    return [v for v in weigh_up(ward, key, node) if v.convicts and key not in ward.listed(v.scope)]


def weigh_up(ward: Ward, key: str, node: Node) -> list[Verdict]:
    """The strongest case against the node in each scope where it has enough failures to make one."""
    oldest = ward.state.clock - HORIZON
    failures = [f for f in node.failures if not f.void and f.time >= oldest]
    fewest = fewest_failures(ward, node)
    if len(failures) < fewest:
        return []
    scopes = [POOL] if "pool" in ward.policy.scopes else []
    if "job" in ward.policy.scopes:
        for job, count in Counter([f.job for f in failures]).items():
            if count >= fewest and not ward.pool.jobs[job].ended:
                scopes.append(job)
    return [verdict for scope in scopes if (verdict := _Trial(ward, key, node, scope).best(failures))]


def still_stands(ward: Ward, key: str, scope: str, exclusion: Exclusion) -> bool:
    """False if the failures behind an exclusion have since been set aside, and the rest do not carry it."""
    node = ward.pool.nodes.get(key)
    if node is None or exclusion.first < ward.state.clock - HORIZON:
        return True
    since = [f for f in node.failures if f.time >= exclusion.first and scope in (POOL, f.job)]
    grounds = [f for f in since if f.time <= exclusion.last]
    if not any(evidence.wanders(ward, f) or _explained(ward, f) for f in grounds):
        return True
    trial = _Trial(ward, key, node, scope)
    # Half the bar will do, or a node near it would go out and in with every failure of a peer.
    return any((v := trial.best(some)) and v.surprise >= v.bar / 2 for some in (grounds, since))


def fewest_failures(ward: Ward, node: Node) -> int:
    return ward.policy.min_failures - bool(node.records)


def _explained(ward: Ward, failure: Failure) -> bool:
    tallies = (ward.pool.tally, ward.pool.jobs[failure.job].tally)
    return any(tally and survey.covers(tally.episode, failure.time) for tally in tallies)


def _poisson(count: int, expected: float) -> float:
    return count * log(count / expected) - count + expected if count >= RATIO * expected else 0.0


def _binomial(count: int, passes: int, share: float) -> float:
    own = count / (count + passes)
    if own < RATIO * share:
        return 0.0
    return count * log(own / share) + (passes * log((1 - own) / (1 - share)) if passes else 0.0)


def _total(counts: dict[int, int], first: int, last: int) -> int:
    return sum([count for minute, count in counts.items() if first <= minute <= last])


class _Trial:
    """The case against one node in one scope."""

    def __init__(self, ward: Ward, key: str, node: Node, scope: str) -> None:
        self.ward, self.key, self.node, self.scope = ward, key, node, scope
        self.peers = max(1, survey.size(ward) - 1)
        self.tally = self._tally(scope)
        self.strays_count = False

    def best(self, failures: list[Failure]) -> Verdict | None:
        failures = self._without_wanderers([f for f in failures if self.scope in (POOL, f.job)])
        if not failures:
            return None
        last = max([f.time for f in failures]) // MINUTE
        loud = tuple(self.ward.pool.loud) if self.scope == POOL else ()
        best = None
        for left_out in ((), loud) if loud else ((),):
            counted = 0
            for window in WINDOWS:
                first = last - window + 1
                own = [f for f in failures if f.time >= first * MINUTE and f.job not in left_out]
                if len(own) == counted:
                    continue  # a longer window with no more failures in it proves no more
                counted = len(own)
                verdict = self._verdict(own, first, last, left_out)
                if verdict and (best is None or verdict.surprise - verdict.bar > best.surprise - best.bar):
                    best = verdict
        return best

    def _without_wanderers(self, failures: list[Failure]) -> list[Failure]:
        """A task that fails on three nodes is set aside, unless many do: they may be going round a rack."""
        wandering = {(f.job, f.task) for f in failures if evidence.wanders(self.ward, f)}
        self.strays_count = len(wandering) >= evidence.WANDERS
        if self.strays_count or not wandering:
            return failures
        return [f for f in failures if (f.job, f.task) not in wandering]

    def _verdict(self, own: list[Failure], first: int, last: int, left_out: tuple[str, ...]) -> Verdict | None:
        policy = self.ward.policy
        record = self._probation(min([f.time for f in own]))
        fewest, plenty = policy.min_failures - bool(record), max(PLENTY, policy.min_failures) - bool(record)
        # One task that fails again and again is one piece of bad luck, until there is plenty of it.
        if len(own) < plenty and len({(f.job, f.task or f.time) for f in own}) < fewest:
            return None
        bar = policy.evidence_bar + (0 if record else log(self.peers + 1))
        surprise, seen, expected, successes = self._weigh(own, first, last, left_out)
        quiet = not seen and len(own) >= plenty and last - first < WINDOWS[0] and expected <= PRIOR
        if quiet:
            surprise = max(surprise, bar)
        if self.scope == POOL and "job" in policy.scopes and not (record and POOL in self.node.records):
            # The whole pool's list needs a second job to agree, on its own evidence.
            top = Counter([f.job for f in own]).most_common(1)[0][0]
            rest = [f for f in own if f.job != top]
            if len(rest) < 2:
                return None
            if not quiet and self._weigh(rest, first, last, (*left_out, top))[0] < policy.evidence_bar * 0.7:
                return None
        strays = not self.strays_count and _total(self.tally.strays, first, last) > 0
        return Verdict(self.scope, own, seen, expected, successes, surprise, bar, left_out, strays, record)

    def _probation(self, first_failure: int) -> Record | None:
        record = self.node.records.get(self.scope) or self.node.records.get(POOL)
        if record and first_failure - record.released <= self.ward.policy.probation_seconds * 1000:
            return record
        return None

    def _weigh(
        self, own: list[Failure], first: int, last: int, left_out: Sequence[str]
    ) -> tuple[float, int, float, int]:
        """(surprise, the peers' failures, the failures expected of one node, the node's successes)"""
        seen = self._peer_failures(self.scope, first, last)
        seen -= sum([self._peer_failures(job, first, last) for job in left_out])
        usual = self._usual(seen, first)
        expected = max(usual, self._episode_level(own))
        surprise = _poisson(len(own), expected)

        successes = _total(self.node.passes, first, last)
        passes = _total(self.tally.passes, first, last) - (successes if self.scope == POOL else 0)
        if passes > 0:
            share = usual * self.peers / (usual * self.peers + passes)
            if successes and len(own) / (len(own) + successes) < share * RATIO:
                surprise = 0.0  # it fails more only because it runs more
            else:
                share = max(share, self._share_of_jobs(own, first, last, share))
                surprise = max(surprise, _binomial(len(own), successes, share))
        return surprise, seen, expected, successes

    def _peer_failures(self, scope: str, first: int, last: int) -> int:
        tally, strays = self._tally(scope), self.strays_count
        total = _total(tally.failures, first, last) - (0 if strays else _total(tally.strays, first, last))
        if not total:
            return 0
        start, end = first * MINUTE, (last + 1) * MINUTE
        return total - sum(
            [
                start <= f.time < end and (scope == POOL or f.job == scope) and (strays or not f.stray)
                for f in self.node.failures
            ]
        )

    def _usual(self, seen: int, first: int) -> float:
        """The failures of an ordinary peer.

        The mean is spoilt by other sick nodes, whose failures are many. The share of peers with no failure
        at all is not, and gives the same rate for healthy ones (it is e**-rate), so the lower is taken.
        """
        mean = (seen + PRIOR) / self.peers
        failing = sum([count for minute, count in self.tally.latest.items() if minute >= first]) - 1
        hit = (max(0, failing) + PRIOR) / self.peers
        return min(mean, -log(1 - hit)) if hit < 0.9 else mean

    def _episode_level(self, own: list[Failure]) -> float:
        """What any node would have failed in the episodes that these failures lie in."""
        of_jobs = sum([self._level(job, own) for job in dict.fromkeys([f.job for f in own])])
        return max(of_jobs, self._level(POOL, own))

    def _level(self, scope: str, own: Iterable[Failure]) -> float:
        episode = self._tally(scope).episode
        if episode is None:
            return 0.0
        times = [f.time for f in own if scope in (POOL, f.job) and survey.covers(episode, f.time)]
        return episode.level * max(1.0, (max(times) - min(times)) / survey.SPAN) if times else 0.0

    def _share_of_jobs(self, own: list[Failure], first: int, last: int, usual: float) -> float:
        """The share of these jobs' tasks that fail elsewhere, pulled to the pool's where few are known."""
        total = 0.0
        for job, count in Counter([f.job for f in own]).items():
            failed = self._peer_failures(job, first, last)
            passed = _total(self._tally(job).passes, first, last)
            total += count * (failed + 5 * usual) / (failed + passed + 5)
        return total / len(own)

    def _tally(self, scope: str) -> Tally:
        if scope == POOL:
            return self.ward.pool.tally
        job = self.ward.pool.jobs.get(scope)
        return job.tally if job and job.tally else Tally()
