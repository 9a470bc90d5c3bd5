"""Laws written so that no closed form recognises them, and a check that an error is honest."""

import math

import autograd.numpy as np

import twoscale_check as ts

STANDARD = ts.gaussian(0, 1)


def normal(mean, variance):
    return ts.Measure(lambda x: (x[0] - mean) ** 2 / (2 * variance))


def uniform(low, high):
    return ts.Measure(lambda x: 0 * x[0], support=(low, high))


def laplace(scale=1.0):
    return ts.Measure(lambda x: np.abs(x[0]) / scale)


def cauchy(scale=1.0):
    return ts.Measure(lambda x: np.log1p((x[0] / scale) ** 2))


def soft_well(x):
    return np.sum(x**2 / 2 + np.log(np.cosh(x)))


def first(x):
    return x[0]


def assert_matches(estimate, truth, relative=1e-8, absolute=0.0):
    """The error covers the truth, and is itself small."""
    assert estimate.doubt is None
    if math.isinf(truth):
        assert estimate.value == truth
        return
    assert abs(estimate.value - truth) <= estimate.error + 1e-14 * abs(truth)
    assert estimate.error <= relative * abs(truth) + absolute
