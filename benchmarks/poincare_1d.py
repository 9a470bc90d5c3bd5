"""A Poincaré constant to 1e-10 on the line, against finite differences and pyslise.

We get a bare one-point potential. The peers get a vectorised one and a hand-picked interval, and
refine until two answers agree. Each input's coefficients are drawn afresh from --seed.
"""

import argparse
import math
import statistics
import timeit

import autograd
import autograd.numpy as anp
import numpy as np
from scipy.linalg import eigh_tridiagonal

import twoscale_check as ts

TOLERANCE = 1e-10


def inputs(rng):
    """name -> (V, V', V''), each written for the array module that it is given."""
    a, b, c = rng.uniform(0.8, 1.25, 3).tolist()

    def tilted_wells(height, tilt):
        return (
            lambda x, m: height * (x * x - 1) ** 2 + tilt * x,
            lambda x: 4 * height * x * (x * x - 1) + tilt,
            lambda x: height * (12 * x * x - 4),
        )

    def mixture(gap, bias):
        return (
            lambda x, m: x * x / 2 - m.logaddexp(gap * x + bias, -gap * x - bias),
            lambda x: x - gap * math.tanh(gap * x + bias),
            lambda x: 1 - (gap / math.cosh(gap * x + bias)) ** 2,
        )

    def rippled(height, frequency):
        return (
            lambda x, m: x * x / 2 + height * m.cos(frequency * x),
            lambda x: x - height * frequency * math.sin(frequency * x),
            lambda x: 1 - height * frequency**2 * math.cos(frequency * x),
        )

    return {
        "quartic": (
            lambda x, m: a * x**4 / 4 + b * x * x / 2,
            lambda x: a * x**3 + b * x,
            lambda x: 3 * a * x * x + b,
        ),
        "sextic": (
            lambda x, m: x**6 / 6 - c * x * x,
            lambda x: x**5 - 2 * c * x,
            lambda x: 5 * x**4 - 2 * c,
        ),
        "log cosh": (
            lambda x, m: a * x * x / 2 + m.log(m.cosh(2 * b * x)),
            lambda x: a * x + 2 * b * math.tanh(2 * b * x),
            lambda x: a + (2 * b / math.cosh(2 * b * x)) ** 2,
        ),
        "Poisson posterior": (
            lambda x, m: x * x / 2 + 3 * a * m.exp(x) - 4 * b * x,
            lambda x: x + 3 * a * math.exp(x) - 4 * b,
            lambda x: 1 + 3 * a * math.exp(x),
        ),
        "tilted wells": tilted_wells(3 * a, b / 2),
        "metastable wells": tilted_wells(20 * c, a),
        "near mixture": mixture(1.5 * a, b / 2),
        "far mixture": mixture(8 * b, c),
        "slow ripple": rippled(a, 2 * b),
        "fast ripple": rippled(2 * c, 9 * a),
    }


def interval(potential):
    """What a careful person would pick: down to exp(-32) of the peak. It is not timed."""
    x = np.linspace(-40, 40, 8001)
    v = potential(x, np)
    return x[v < v.min() + 32][[0, -1]]


def finite_differences(potential, low, high):
    """Romberg's table on the smallest singular value of the bidiagonal factor."""
    row, cells = [], 32
    while True:
        half_steps = np.linspace(low, high, 2 * cells + 1)[1:-1]
        rise = np.diff(potential(half_steps, np)) * np.tile([-0.5, 0.5], cells - 1)
        (singular,) = eigh_tridiagonal(
            np.zeros(2 * cells - 1),
            np.exp(rise) * cells / (high - low),
            eigvals_only=True,
            select="i",
            select_range=(cells, cells),
            tol=1e-300,
        )
        new = [singular**2]
        for order, earlier in enumerate(row, 1):
            new.append(new[-1] + (new[-1] - earlier) / (4**order - 1))
        if row and abs(new[-1] / row[-1] - 1) < TOLERANCE:
            return 1 / new[-1]
        row, cells = new, 2 * cells


def slise(slope, curvature, low, high):
    from pyslise import Pyslise

    problem = Pyslise(lambda x: slope(x) ** 2 / 4 - curvature(x) / 2, low, high, tolerance=1e-10)
    return 1 / problem.eigenvaluesByIndex(1, 2, (0, 1))[0][1]


def timed(solve):
    return solve(), min(timeit.repeat(solve, number=1, repeat=15))


def row(name, potential, slope, curvature):
    low, high = interval(potential)
    ours, our_time = timed(
        lambda: ts.poincare_constant(ts.Measure(lambda x: potential(x[0], anp))).value
    )
    exact, their_time = timed(lambda: finite_differences(potential, low, high))
    third, third_time = timed(lambda: slise(slope, curvature, low, high))
    middle = (low + 2 * high) / 3
    assert math.isclose(slope(middle), autograd.grad(potential)(middle, anp))
    print(
        f"| {name} | {1e3 * our_time:.2f} | {1e3 * their_time:.2f} | {1e3 * third_time:.2f} "
        f"| {abs(ours / exact - 1):.0e} | {abs(third / exact - 1):.0e} |"
    )
    return their_time / our_time, third_time / our_time


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    rng = np.random.default_rng(parser.parse_args().seed)
    print("| Potential | Ours, ms | Differences, ms | pyslise, ms | Our gap | pyslise's gap |")
    print("|---|---|---|---|---|---|")
    ratios = [row(name, *functions) for name, functions in inputs(rng).items()]
    differences, third = (statistics.geometric_mean(column) for column in zip(*ratios, strict=True))
    print(f"\nOur speed: {differences:.2f} times finite differences, {third:.2f} times pyslise.")


if __name__ == "__main__":
    main()
