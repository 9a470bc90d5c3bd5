"""The paper's catalogue over many seeds, and whether small changes make its true forms fail.

Run `python -m benchmarks.catalogue RESULTS.jsonl`. Each outcome is appended to that file, so a
second run resumes the first, and `--table` prints what is there so far.
"""

import argparse
import json
import time
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from statistics import mean

import hypothesis

from tests.theorems.mutations import lowered, with_changed_terms
from twoscale_check.settings import Settings, using
from twoscale_check.theorems.catalogue import STATEMENTS

TIGHT = 0.999


def mutants(statement):
    if statement.tight:
        yield "1% lower", lowered(statement)
    yield from with_changed_terms(statement)


def jobs(seeds):
    """(statement, form, seed, change): the first seed, the changed statements, the other seeds."""
    for seed in seeds:
        for statement in STATEMENTS.values():
            yield from ((statement, form, seed, "") for form in statement.forms)
        if seed == seeds[0]:
            for statement in STATEMENTS.values():
                for change, mutant in mutants(statement):
                    yield replace(mutant, dims=(1,)), statement.forms[-1], seed, change


def outcome(statement, form, seed, change):
    start = time.process_time()
    with using(Settings(seed=seed, certify=not change)):
        result = statement.check(form)
    right = result.verdict == ("falsified" if change else result.expected)
    return {
        "right": right,
        "verdict": result.verdict,
        "tightness": result.tightness,
        "origin": result.origin,
        "certified": result.certified,
        "seconds": time.process_time() - start,
        "trouble": "" if right else result.text(),
    }


def read(path):
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def run(path, seeds):
    hypothesis.settings.register_profile("empty", database=None)
    hypothesis.settings.load_profile("empty")
    done = {tuple(record["job"]) for record in read(path)}
    for statement, *rest in jobs(seeds):
        if (job := (statement.id, *rest)) not in done:
            record = {"job": job, **outcome(statement, *rest)}
            with path.open("a") as file:
                print(json.dumps(record), file=file)


def count(records, test):
    return f"{sum(bool(test(record)) for record in records)}/{len(records)}" if records else ""


def table(records):
    runs, changes = defaultdict(list), defaultdict(list)
    for record in records:
        name, form, _, change = record["job"]
        (changes if change else runs)[name, form].append(record)
    print(
        "| id | form | right | least tightness | by search | certified | changes caught | CPU s |"
    )
    print("|---" * 8 + "|")
    for (name, form), found in runs.items():
        false = [record for record in found if record["verdict"] == "falsified"]
        tight = STATEMENTS[name].tight and form == STATEMENTS[name].forms[-1]
        least = min(record["tightness"] or 0.0 for record in found)
        cells = [
            count(found, lambda record: record["right"]),
            f"{least:.5f}{'' if least >= TIGHT else ' (too low)'}" if tight else "",
            count(false, lambda record: record["origin"] == "search"),
            count(false, lambda record: record["certified"]),
            count(changes.get((name, form)), lambda record: record["right"]),
            f"{mean(record['seconds'] for record in found):.1f}",
        ]
        print(f"| {name} | {form} | {' | '.join(cells)} |")
    seconds = sum(mean(record["seconds"] for record in found) for found in runs.values())
    verdicts, caught = (
        count([record for found in group.values() for record in found], lambda r: r["right"])
        for group in (runs, changes)
    )
    print(f"\nRight verdicts: {verdicts}. Changes caught: {caught}. CPU a seed: {seconds:.0f} s.")
    for record in records:
        if not record["right"]:
            print("- wrong:", *record["job"], "was", record["verdict"])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=list(range(10)))
    parser.add_argument("--table", action="store_true", help="print the table and run nothing")
    options = parser.parse_args()
    if not options.table:
        run(options.results, options.seeds)
    table(read(options.results))


if __name__ == "__main__":
    main()
