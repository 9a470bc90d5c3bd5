"""A file of five kernels through pytest, from start-up to the closing table."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

SOURCE = """
import autograd.numpy as np
import twoscale_check as ts

soft = ts.ula(lambda x: np.sum(x**2 / 2 + np.log(np.cosh(x))), 0.1)
soft.claim(exc=0.9, var=0.9 / 0.2**0.5, curvature=0.1, log_sobolev=0.2)

rippled = ts.Kernel(lambda x, y: (x - 0.9 * y - 0.2 * np.sin(y - 1)) ** 2 / 0.4)
rippled.claim(exc=1.1, mgf=2.46, poincare=0.2).claim(exc=1.0, expect="falsified")

backward = ts.proximal_backward(lambda x: np.sum(x**4 / 4), 0.5)
backward.claim(exc=0.7, var=1.2, mgf=1.2, poincare=0.5)

logistic = ts.Kernel(lambda x, y: x - y / 2 + 2 * np.logaddexp(0.0, y / 2 - x))
logistic.claim(exc=0.5, exc_l1=0.5, var=0.5 / 3**0.5, curvature=0.5)

breathing = ts.gaussian_kernel(lambda y: 0 * y, lambda y: (2 + np.sin(y)) ** 2)
breathing.claim(exc=1.0, poincare=9.0).claim(mgf=100.0, expect="falsified")
"""


def measured(*options):
    """One row of the table."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "five_kernels.py").write_text(SOURCE)
        command = [sys.executable, "-m", "pytest", "--twoscale", "five_kernels.py", *options]
        command += ["--twoscale-json", "report.json"]
        start, used = time.perf_counter(), sum(os.times()[2:4])
        run = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        wall, cpu = time.perf_counter() - start, sum(os.times()[2:4]) - used
        if run.returncode:
            sys.exit(run.stdout + run.stderr)
        results = json.loads(Path(folder, "report.json").read_text())["results"]
    verdicts = Counter(result["verdict"] for result in results)
    counts = f"{len(results)} | {verdicts['survived']} | {verdicts['falsified']}"
    return f"{counts} | {cpu:.1f} | {wall:.1f}"


def main():
    print("| five kernels | items | survived | falsified | CPU s | wall s |\n" + "|---" * 6 + "|")
    print(f"| their claims | {measured('--twoscale-claims-only')} |", flush=True)
    print(f"| and the paper's theorems on each | {measured()} |")


if __name__ == "__main__":
    main()
