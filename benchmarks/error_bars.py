"""How often an error bar covers the truth, over random integrals with closed forms."""

import argparse
import math
from collections import Counter

import autograd.numpy as np
import mpmath as mp
from numpy.random import default_rng

import twoscale_check as ts

mp.mp.dps = 40


class Place:
    """A random shift and scale, for bare potentials of t = (x - shift) / scale."""

    def __init__(self, rng):
        self.scale = 10 ** rng.uniform(-3, 3)
        self.shift = self.scale * rng.choice([0, 1, 1e3]) * rng.normal()

    def __call__(self, f):
        return lambda x: f((x[0] - self.shift) / self.scale)

    def measure(self, potential, low=-math.inf, high=math.inf):
        support = [self.shift + self.scale * end for end in (low, high)]
        return ts.Measure(self(potential), support=support)

    def normal(self, mean=0.0):
        return self.measure(lambda t: (t - mean) ** 2 / 2)


def smooth(rng, at):
    frequency = rng.uniform(0.1, 6)
    found = at.normal().expect(at(lambda t: np.cos(frequency * t)))
    return found, mp.exp(-(mp.mpf(frequency) ** 2) / 2)


def kink_in_the_function(rng, at):
    b = rng.uniform(-4, 4)
    found = at.normal().expect(at(lambda t: np.abs(t - b)))
    return found, 2 * mp.npdf(b) + b * (2 * mp.ncdf(b) - 1)


def kink_in_the_density(rng, at):
    b, left = rng.uniform(-3, 3), 10 ** rng.uniform(-1, 1)
    found = at.measure(lambda t: np.maximum(t - b, left * (b - t))).variance(at(lambda t: t))
    return found, 1 + mp.mpf(left) ** -2


def singular_edge(rng, at):
    k = rng.uniform(0.15, 4)
    gamma = at.measure(lambda t: t - (k - 1) * np.log(t), low=0)
    return gamma.expect(at(np.log)), mp.digamma(k)


def far_tail(rng, at):
    b = rng.uniform(3, 30)
    return at.normal().expect(at(lambda t: np.where(t > b, 1.0, 0.0))), mp.ncdf(-b)


def strong_tilt(rng, at):
    rate = rng.uniform(-15, 15)
    found = at.normal().entropy(at(lambda t: np.exp(rate * t)))
    half_square = mp.mpf(rate) ** 2 / 2
    return found, half_square * mp.exp(half_square)


def heavy_tail(rng, at):
    freedom = rng.uniform(2.2, 9)
    student = at.measure(lambda t: (freedom + 1) / 2 * np.log1p(t * t / freedom))
    return student.variance(at(lambda t: t)), freedom / (mp.mpf(freedom) - 2)


def far_mode(rng, at):
    gap, width, odds = rng.uniform(5, 60), 10 ** rng.uniform(-1, 0.5), rng.uniform(-20, 3)
    mixture = at.measure(lambda t: -np.logaddexp(-t * t / 2, odds - ((t - gap) / width) ** 2 / 2))
    return mixture.expect(at(lambda t: t)), gap / (1 + mp.exp(-odds) / width)


def nearly_equal_kl(rng, at):
    gap = 10 ** rng.uniform(-7, 0)
    return ts.kl(at.normal(gap), at.normal()), mp.mpf(gap) ** 2 / 2


def nearly_equal_tv(rng, at):
    gap = 10 ** rng.uniform(-7, 0)
    return ts.tv(at.normal(gap), at.normal()), 2 * mp.ncdf(mp.mpf(gap) / 2) - 1


def correlated_plane(rng, at):
    root, centre, tilt = rng.normal(size=(2, 2)), rng.normal(size=2), rng.normal(size=2)
    cov = root @ root.T + 0.05 * np.eye(2)
    precision = np.linalg.inv(cov)
    measure = ts.Measure(lambda x: (x - centre) @ precision @ (x - centre) / 2, dim=2)
    found = measure.expect(lambda x: np.exp(tilt @ (x - centre)))
    return found, mp.exp(tilt @ cov @ tilt / 2)


FAMILIES = [
    smooth,
    kink_in_the_function,
    kink_in_the_density,
    singular_edge,
    far_tail,
    strong_tilt,
    heavy_tail,
    far_mode,
    nearly_equal_kl,
    nearly_equal_tv,
    correlated_plane,
]


def tally(family, count, seed):
    counts, widths = Counter(), []
    for index in range(count):
        rng = default_rng([seed, FAMILIES.index(family), index])
        found, truth = family(rng, Place(rng))
        counts["doubt"] += bool(found.doubt)
        if abs(found.value - truth) <= found.error:
            counts["covered"] += 1
        else:
            counts["missed"] += 1
            print(f"<!-- {family.__name__} {index}: {found!r}, not {float(truth)!r} -->")
        widths.append(float(found.error / abs(truth)))
    return counts, np.median(widths)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--count", type=int, default=10_010)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    print("| Family | Covered | Missed | Flagged as unconverged | Median relative error bar |")
    print("|---|---|---|---|---|")
    total = Counter()
    for family in FAMILIES:
        counts, width = tally(family, options.count // len(FAMILIES), options.seed)
        total += counts
        name = family.__name__.replace("_", " ")
        cells = " | ".join(str(counts[key]) for key in ("covered", "missed", "doubt"))
        print(f"| {name} | {cells} | {width:.0e} |")
    print(f"\nCovered: {total['covered']} of {total['covered'] + total['missed']}.")


if __name__ == "__main__":
    main()
