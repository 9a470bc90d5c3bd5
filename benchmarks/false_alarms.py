"""Exactly tight claims over random shifts, scales, rotations and kernels. None may be falsified."""

import argparse
import math
import time
from collections import Counter

import autograd.numpy as np
from numpy.random import default_rng
from scipy.stats import special_ortho_group

import twoscale_check as ts
from twoscale_check.claims import parse_claims
from twoscale_check.search.claims import check_claim
from twoscale_check.settings import Settings, using

INF = math.inf


def placed(rng):
    scale = 10 ** rng.uniform(-4, 4)
    return scale * rng.choice([0, 1, 1e3]) * rng.normal(), scale


def law(rng):
    """A potential of one number, its support, and its Poincaré and log-Sobolev constants."""
    a = rng.uniform(1.2, 6)
    laws = [
        (lambda t: t * t / (2 * a), (-INF, INF), a, a),
        (lambda t: t * t / 2, (0, INF), 1 / 2, 1),
        (lambda t: 0 * t, (0, a), (a / math.pi) ** 2, (a / math.pi) ** 2),
        (lambda t: -a * np.log(np.cos(t)), (-math.pi / 2, math.pi / 2), 1 / (a + 1), 1 / (a + 1)),
        (lambda t: t - (a - 1) * np.log(t), (0, INF), (a + 1) ** 2 / a, None),
        (lambda t: a * t, (0, 1), 1 / (a * a / 4 + math.pi**2), None),
        (lambda t: a * np.abs(t), (-INF, INF), 4 / a**2, None),
        (lambda t: t * t / 2 + a * np.abs(t - 0.3), (-INF, INF), None, 1),
    ]
    return laws[rng.integers(len(laws))]


def on_the_line(kind):
    def family(rng):
        constant = None
        while constant is None:
            potential, support, *constants = law(rng)
            constant = constants[kind == "log_sobolev"]
        shift, scale = placed(rng)
        measure = ts.Measure(
            lambda x: potential((x[0] - shift) / scale),
            support=[shift + scale * end for end in support],
        )
        return measure, kind, constant * scale**2

    return family


def rotated(dim):
    """A Gaussian of variance 1 across thinner, more strongly convex directions."""

    def family(rng):
        shift, scale = placed(rng)
        turn = special_ortho_group.rvs(dim, random_state=rng)
        stiffness, quartic = rng.uniform(1, 30, dim - 1), rng.choice([0.0, 1.0])

        def potential(x):
            z = np.dot(turn, x - shift) / scale
            return z[0] ** 2 / 2 + np.sum(stiffness * z[1:] ** 2 / 2 + quartic * z[1:] ** 4)

        return ts.Measure(potential, dim), "poincare", scale**2

    return family


def langevin(rng):
    """V'' ranges over 1 ± ripple, so the mean's slope peaks at 1 - step (1 - ripple)."""
    shift, scale = placed(rng)
    ripple, step = rng.uniform(0, 2), rng.uniform(0.01, 0.3)

    def potential(x):
        t = (x[0] - shift) / scale
        return t * t / 2 + ripple * np.cos(t)

    slope, noise = 1 - step * (1 - ripple), math.sqrt(2 * step) * scale
    exact = {"exc": slope, "exc_l1": slope, "var": slope / noise, "mgf": slope / noise}
    exact |= {"curvature": 1 - slope, "log_sobolev": noise**2}
    kind = rng.choice(list(exact))
    return ts.ula(potential, step * scale**2), kind, exact[kind]


def logistic_noise(rng):
    """A location family moves at the speed of its centre, and its score is uniform on (-1, 1)."""
    shift, scale = placed(rng)
    slope = rng.uniform(0.1, 2)

    def potential(x, y):
        t = (x[0] - shift - slope * (y[0] - shift)) / scale
        return t + 2 * np.logaddexp(0.0, -t)

    exact = {"exc": slope, "var": slope / scale / math.sqrt(3), "curvature": 1 - slope}
    kind = rng.choice(list(exact))
    return ts.Kernel(potential), kind, exact[kind]


def linear_in_space(rng):
    dim = rng.integers(2, 30)
    matrix = rng.normal(size=(dim, dim))
    kernel = ts.gaussian_kernel(lambda y: np.dot(matrix, y), 10 ** rng.uniform(-4, 4), dim=dim)
    return kernel, "exc", np.linalg.norm(matrix, 2)


FAMILIES = {
    "Poincaré on the line": (on_the_line("poincare"), 0.6),
    "log-Sobolev on the line": (on_the_line("log_sobolev"), 0.15),
    "rotated, 2 dimensions": (rotated(2), 0.06),
    "rotated, 3 dimensions": (rotated(3), 0.007),
    "rotated, 6 dimensions": (rotated(6), 0.003),
    "ULA": (langevin, 0.13),
    "logistic noise": (logistic_noise, 0.02),
    "linear kernels, 2 to 29 dimensions": (linear_in_space, 0.03),
}
VERDICTS = ("survived", "falsified", "inconclusive", "error")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print(f"| Family | {' | '.join(VERDICTS)} | ms each |\n|---|---|---|---|---|---|")
    for number, (name, (family, share)) in enumerate(FAMILIES.items()):
        counts, start = Counter(), time.process_time()
        for index in range(max(round(share * options.count), 1)):
            subject, kind, constant = family(default_rng([options.seed, number, index]))
            with using(Settings(certify=False)):
                result = check_claim(parse_claims(subject, {str(kind): constant})[0])
            counts[result.verdict] += 1
            if result.verdict != "survived":
                print(f"<!-- {name} {index} {kind}: {result.found} {constant} {result.reason} -->")
        each = 1e3 * (time.process_time() - start) / counts.total()
        print(
            f"| {name} | {' | '.join(str(counts[v]) for v in VERDICTS)} | {each:.0f} |", flush=True
        )


if __name__ == "__main__":
    main()
