"""How often the search catches the false twins in `literature.py`, against plain Hypothesis.

    python -m benchmarks.conjectures LOG [--seeds 20] [--only NAME ...] [--table]

Each run is appended to LOG, so an interrupted campaign resumes where it stopped. For each seed
and inequality there are three runs: the theorem, its false twin, and the twin under a plain
`@given` with `target()`, which may use as much CPU time as the full search of the theorem did.
"""

import argparse
import json
import statistics
import time
from contextlib import suppress
from itertools import product
from pathlib import Path

import hypothesis
import numpy as np

import twoscale_check as ts
from twoscale_check.search.conjecture import run_conjecture
from twoscale_check.search.trials import closeness
from twoscale_check.settings import Settings, using

from .literature import INEQUALITIES


class Stop(BaseException):
    """Leaves Hypothesis at once, without shrinking."""


def searched(inequality, seed, true):
    start = time.process_time()
    with using(Settings(seed=seed, certify=False)):
        result = run_conjecture(inequality.form(true), inequality.strategies, polish=0)
    return {
        "verdict": result.verdict,
        "seconds": time.process_time() - start,
        "examples": int(result.details.get("searched", "0").split()[0]),
        "tightness": result.tightness,
        "note": result.text() if result.verdict != ("survived" if true else "falsified") else "",
    }


def plain_hypothesis(inequality, seed, seconds):
    """Whether it meets a violation in time. It needs no confirming, and has the same objective."""
    twin, deadline, caught = inequality.form(true=False), time.process_time() + seconds, []

    def attempt(**arguments):
        if time.process_time() > deadline:
            raise Stop
        with suppress(ts.Inconclusive), np.errstate(all="ignore"):
            relation = twin(**arguments)
            if relation.status == "violated":
                caught.append(arguments)
                raise Stop
            hypothesis.target(closeness(relation))

    # Hypothesis optimises only late in a run, so it is given short runs until the time is up.
    options = hypothesis.settings(
        max_examples=300,
        database=None,
        deadline=None,
        derandomize=False,
        suppress_health_check=list(hypothesis.HealthCheck),
    )
    test = options(hypothesis.given(**inequality.strategies)(attempt))
    with suppress(Stop):
        for restart in range(1000):
            hypothesis.seed(1000 * seed + restart)(test)()
    return {"verdict": "falsified" if caught else "survived"}


def read(log):
    lines = log.read_text().splitlines() if log.exists() else []
    return {(row["run"], row["name"], row["seed"]): row for row in map(json.loads, lines)}


def campaign(log, names, seeds):
    done = read(log)
    for seed, name, run in product(range(seeds), names, ["twin", "theorem", "plain"]):
        if (run, name, seed) in done:
            continue
        if run == "plain":
            row = plain_hypothesis(INEQUALITIES[name], seed, done["theorem", name, seed]["seconds"])
        else:
            row = searched(INEQUALITIES[name], seed, true=run == "theorem")
        done[run, name, seed] = row = {"run": run, "name": name, "seed": seed, **row}
        with log.open("a") as file:
            print(json.dumps(row), file=file)


def cells(rows):
    def column(run, key):
        return [row[key] for row in rows if row["run"] == run]

    def count(run, verdict):
        return f"{column(run, 'verdict').count(verdict)}/{len(column(run, 'verdict'))}"

    def median(run, key):
        return statistics.median([n for n in column(run, key) if n is not None] or [np.nan])

    return [
        count("twin", "falsified"),
        count("plain", "falsified"),
        f"{median('twin', 'examples'):.0f}",
        count("theorem", "falsified"),
        count("theorem", "survived"),
        f"{median('theorem', 'tightness'):.4f}",
        f"{median('theorem', 'seconds'):.1f}",
    ]


def print_table(rows):
    print(
        "| Inequality | Twin's fault | Twin caught | Caught by `@given` | Examples to catch "
        "| Theorem falsified | Theorem survived | Tightness | CPU s |"
    )
    print("|---" * 9 + "|")
    for name, inequality in INEQUALITIES.items():
        if own := [row for row in rows if row["name"] == name]:
            print("|", " | ".join([inequality.name, inequality.twin, *cells(own)]), "|")
    print("|", " | ".join(["All (counts and medians)", "", *cells(rows)]), "|")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("log", type=Path)
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--only", nargs="+", choices=INEQUALITIES, default=list(INEQUALITIES))
    parser.add_argument("--table", action="store_true", help="print what LOG holds; run nothing")
    options = parser.parse_args()
    if not options.table:
        campaign(options.log, options.only, options.seeds)
    print_table(read(options.log).values())


if __name__ == "__main__":
    main()
