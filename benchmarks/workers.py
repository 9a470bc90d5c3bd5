"""Whole pytest runs, in one process and spread over two xdist workers."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

EXAMPLES = Path(__file__).parents[1] / "examples"
RUNS = {
    "the main example": ["--twoscale", EXAMPLES / "kernels.py"],
    "the paper": ["--twoscale-paper"],
    "the paper, thorough": ["--twoscale-paper", "--twoscale-effort=thorough"],
}


def measured(*options):
    """The wall time, and the verdicts. A new folder holds no saved counterexamples."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "pytest", *options, "--twoscale-seed=0"]
        command += ["--twoscale-json=report.json", "-p", "no:cacheprovider"]
        start = time.perf_counter()
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        seconds = time.perf_counter() - start
        if run.returncode:
            sys.exit(run.stdout + run.stderr)
        results = json.loads(Path(folder, "report.json").read_text())["results"]
    return seconds, {result["id"]: result["verdict"] for result in results}


def main():
    print("| Run | Items | One process, s | Two workers, s | Same verdicts |\n" + "|---" * 5 + "|")
    for name, options in RUNS.items():
        alone, verdicts = measured(*options)
        shared, others = measured(*options, "-n2", "--dist=worksteal")
        same = "yes" if verdicts == others else "no"
        print(f"| {name} | {len(verdicts)} | {alone:.0f} | {shared:.0f} | {same} |", flush=True)


if __name__ == "__main__":
    main()
