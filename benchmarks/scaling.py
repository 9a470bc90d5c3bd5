"""Time and peak memory of one claim, against dimension and against rows of data.

Each case runs in its own process. Name cases on the command line to run only those.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import autograd.numpy as anp
import numpy as np

import twoscale_check as ts
from twoscale_check.search.claims import check_claim

STEP = 0.1


def logistic_posterior(dim, rows):
    """The potential, and the largest eigenvalue of its Hessian."""
    random = np.random.default_rng(0)
    features = random.standard_normal((rows, dim))
    labels = np.sign(features @ random.standard_normal(dim) + random.logistic(size=rows))

    def potential(w):
        return anp.sum(anp.logaddexp(0.0, -labels * anp.dot(features, w))) + anp.sum(w**2) / 8

    return potential, np.linalg.norm(features, 2) ** 2 / 4 + 1 / 4


def logistic_ula(dim, rows):
    potential, smoothness = logistic_posterior(dim, rows)
    return ts.ula(potential, 2.2 / smoothness, dim=dim), "exc", 1.2 * (1 - 1e-4)


def rippled_ula(dim, rows):
    """The worst y is a different one for each coordinate, and the last coordinate is worst."""
    heights, centres = np.linspace(1, 2, dim + 1)[1:], np.linspace(-2, 2, dim)
    kernel = ts.ula(lambda x: anp.sum(x**2 / 2 + heights * anp.cos(x - centres)), STEP, dim=dim)
    return kernel, "exc", (1 + STEP) * (1 - 1e-4)


def leapfrog(dim, rows):
    def step(y, z):
        for _ in range(4):
            z = z - STEP * (y + anp.tanh(y))
            y = y + 2 * STEP * z
            z = z - STEP * (y + anp.tanh(y))
        return y

    # Far out the force is linear, and four steps turn the state by 4 arccos(1 - 2 STEP²).
    return ts.Kernel.from_step(step, dim=dim), "exc", 0.99 * np.cos(4 * np.arccos(1 - 2 * STEP**2))


def backward_half(dim, rows):
    """Its first coordinate is flat at the origin, where Exc exceeds 0.69."""
    kernel = ts.proximal_backward(lambda x: x[0] ** 4 / 4 + anp.sum(x[1:] ** 2), 0.5, dim=dim)
    return kernel, "exc", 0.68


def posterior_measure(dim, rows):
    """By Cramér-Rao the variance in some direction is at least 1 / smoothness."""
    potential, smoothness = logistic_posterior(dim, rows)
    return ts.Measure(potential, dim=dim), "poincare", 1 / smoothness


CASES = [
    *((rippled_ula, dim, 0) for dim in (1, 10, 100, 1000)),
    *((logistic_ula, *size) for size in ((10, 500), (10, 5000), (100, 500), (100, 5000))),
    *((leapfrog, dim, 0) for dim in (1, 2, 10, 100)),
    *((backward_half, dim, 0) for dim in (1, 2, 3, 10, 20)),
    *((posterior_measure, *size) for size in ((10, 500), (10, 5000), (20, 500))),
]


def measured(make, dim, rows):
    """Every claim is slightly too small, so the time includes confirming the witness."""
    subject, kind, value = make(dim, rows)
    (claim,) = subject.claim(**{kind: value}).claims
    start = time.process_time()
    result = check_claim(claim)
    seconds = time.process_time() - start
    unit = 1 if sys.platform == "darwin" else 1024
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
    return f"{kind} | {result.verdict} | {result.found or 0:.6g} | {seconds:.1f} | {megabytes:.0f}"


def main():
    print("| case | dim | rows | claim | verdict | found | CPU s | peak MB |\n" + "|---" * 8 + "|")
    for make, dim, rows in CASES:
        if make.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            with ProcessPoolExecutor(1, get_context("spawn")) as pool:
                row = pool.submit(measured, make, dim, rows).result()
            print(f"| {make.__name__} | {dim} | {rows or ''} | {row} |", flush=True)


if __name__ == "__main__":
    main()
