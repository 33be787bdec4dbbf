"""Three processes under load on three real brokers, through kills, freezes, broker losses and rewinds.

python -m bench.real_faults --faults 100
"""

from collections import Counter
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

import click

from tests.support.chaos import FAULTS, endure


@click.command(help=__doc__)
@click.option("--faults", default=100)
@click.option("--seed", default=1)
def main(faults: int, seed: int) -> None:
    chosen = Random(seed).choices(FAULTS, weights=(4, 3, 2, 1, 1, 1), k=faults)
    with TemporaryDirectory() as folder:
        events, commands, repeats = endure(Path(folder), chosen, seed, tell=lambda text: click.echo(text, err=True))
    print(", ".join(f"{count} {fault}" for fault, count in Counter(chosen).most_common()))
    print(f"{events:,} events counted exactly; {commands:,} commands published, and {repeats:,} identical repeats")


if __name__ == "__main__":
    main()
