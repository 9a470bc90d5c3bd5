"""Which counterexamples ball arithmetic proves, and what a proof costs."""

import math
import statistics
import time

import autograd.numpy as np
from hypothesis import settings

import twoscale_check as ts
from tests.known import KNOWN
from twoscale_check.certify.claims import certify_claim
from twoscale_check.settings import Settings, using
from twoscale_check.theorems.catalogue import STATEMENTS

MARGIN = 0.01
FINITE_CLAIM = 1000.0
"""What is claimed where no finite constant exists."""
HARD = {
    "kink": lambda x: x**2 / 2 + np.abs(x - 0.7),
    "metastable": lambda x: 30 * (x**2 - 1) ** 2,
    "hidden mode": lambda x: -np.log(np.exp(-(x**2) / 2) + 0.01 * np.exp(-((x - 25) ** 2) / 2)),
}
KERNELS = {
    "ULA": ts.ula(lambda x: np.sum(x**2 / 2 + np.log(np.cosh(x))), 0.1),
    "ULA in 20 dimensions": ts.ula(lambda x: np.sum(x**2 / 2 + np.cos(x)), 0.1, dim=20),
    "proximal": ts.proximal_backward(lambda x: np.sum(x**4 / 4), 0.3),
}


def proof(constant):
    """Whether a claim too small by MARGIN is certified, and in how many seconds."""
    claimed = (1 - MARGIN) * constant.value if constant.value < math.inf else FINITE_CLAIM
    constant = constant.escalate(claimed) if constant.escalate else constant
    start = time.process_time()
    return certify_claim(constant, claimed).certified, time.process_time() - start


def claims():
    measures = {name: known.measure() for name, known in KNOWN.items()}
    measures |= {name: ts.Measure(potential) for name, potential in HARD.items()}
    print("| Claims too small by 1% | Certified | Median, s | Slowest, s | Exceptions |")
    print("|---|---|---|---|---|")
    rows = [("poincare", measures), ("log_sobolev", measures)]
    for kind, subjects in (*rows, ("exc", KERNELS), ("var", KERNELS), ("mgf", KERNELS)):
        solve = getattr(ts, f"{kind}_constant")
        proofs = {name: proof(solve(subject)) for name, subject in subjects.items()}
        missed = [name for name, (certified, _) in proofs.items() if not certified]
        seconds = [cost for _, cost in proofs.values()]
        print(
            f"| {kind} | {len(proofs) - len(missed)} of {len(proofs)} | "
            f"{statistics.median(seconds):.3f} | {max(seconds):.2f} | {', '.join(missed)} |"
        )


def paper():
    print("\n| False statement | Verdict | Certified |\n|---|---|---|")
    for name, statement in STATEMENTS.items():
        if statement.correction:
            with using(Settings(seed=0)):
                result = statement.check("printed")
            print(f"| {name} | {result.verdict} | {'yes' if result.certified else 'no'} |")


def main():
    claims()
    settings.register_profile("fresh", database=None)  # No saved counterexample is replayed.
    settings.load_profile("fresh")
    paper()


if __name__ == "__main__":
    main()
