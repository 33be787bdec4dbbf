"""Prints the table of docs/decisions.md.

    python -m bench.decisions [--trace fault_trace.json]

Cost is attempts wasted on sick nodes plus healthy capacity kept out, in task-lengths, summed over the seeds.
"""

from collections import defaultdict
from statistics import geometric_mean

import click

from bench.decisions.rules import OTHERS
from bench.decisions.trial import OURS, Trial, run_all
from stream.sim.scenarios import SCENARIOS


@click.command(help=__doc__)
@click.option("--first-seed", default=101, help="Seeds under 100 were used for tuning.")
@click.option("--seeds", default=10)
@click.option("--trace", type=click.Path(exists=True), help="InfiniteHBD's fault trace, as one more scenario.")
def main(first_seed: int, seeds: int, trace: str | None) -> None:
    names = [*SCENARIOS, *([trace] if trace else [])]

    def trial(rule: str, name: str, seed: int, completions: bool) -> Trial:
        """Only some rules read successes; the others need not run twice."""
        return Trial(rule, name, seed, completions and rule.startswith((OURS, "Envoy")))

    cases = [
        (r, n, s, c)
        for r in (OURS, *OTHERS)
        for n in names
        for s in range(first_seed, first_seed + seeds)
        for c in (False, True)
    ]
    costs = run_all(dict.fromkeys(trial(*case) for case in cases))
    totals: dict[tuple[str, str, bool], float] = defaultdict(float)
    for rule, name, seed, completions in cases:
        totals[rule, name, completions] += costs[trial(rule, name, seed, completions)].total / seeds

    print("| scenario | doing nothing |" + " best other rule | poolwarden | ratio |" * 2)
    print("|---|--:|" + "---|--:|--:|" * 2)
    ratios: dict[bool, list[float]] = {False: [], True: []}
    for name in names:
        row = f"| {name if name in SCENARIOS else 'fault trace'} | {totals['nothing', name, False]:,.0f} |"
        for completions in (False, True):
            cost, best = min((totals[rule, name, completions], rule) for rule in OTHERS)
            ratios[completions].append(totals[OURS, name, completions] / cost)
            row += f" {cost:,.0f} ({best}) | {totals[OURS, name, completions]:,.0f} | {ratios[completions][-1]:.2f} |"
        print(row)
    print("| **geometric mean** | |" + "".join(f" | | **{geometric_mean(some):.2f}** |" for some in ratios.values()))
    for completions in (False, True):
        ours = [cost for one, cost in costs.items() if one.rule == OURS and one.completions == completions]
        made, right = sum(cost.pool_wide for cost in ours), sum(cost.pool_wide_on_sick for cost in ours)
        fed = "with completions" if completions else "from failures alone"
        print(f"{fed}: {right / made:.1%} of {made:,} pool-wide exclusions hit a sick node")


if __name__ == "__main__":
    main()
