"""A file of five kernels through pytest, from start-up to the closing table."""

import json
import resource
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


def main():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "five_kernels.py").write_text(SOURCE)
        options = ["--twoscale", "five_kernels.py", "--twoscale-json", "report.json", "-q"]
        start = time.perf_counter()
        run = subprocess.run(
            [sys.executable, "-m", "pytest", *options], cwd=folder, capture_output=True, text=True
        )
        elapsed = time.perf_counter() - start
        if run.returncode:
            sys.exit(run.stdout + run.stderr)
        results = json.loads(Path(folder, "report.json").read_text())["results"]
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    verdicts = Counter(result["verdict"] for result in results)
    print("| kernels | claims | survived | falsified | CPU s | wall s |\n|---|---|---|---|---|---|")
    print(
        f"| 5 | {len(results)} | {verdicts['survived']} | {verdicts['falsified']} "
        f"| {usage.ru_utime + usage.ru_stime:.1f} | {elapsed:.1f} |"
    )


if __name__ == "__main__":
    main()
