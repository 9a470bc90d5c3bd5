"""A jump has no gradient to show, yet it makes an energy or a Fisher information infinite."""

import math

import autograd.numpy as np
import pytest

import twoscale_check as ts

pytestmark = pytest.mark.parametrize("dim", [2, 5])


def normal(dim):
    return ts.gaussian(np.zeros(dim), 1.0)


def half_space(potential, dim):
    return ts.Measure(lambda x: np.where(x[0] + x[1] > 0, potential(x), np.inf), dim)


@pytest.mark.parametrize(
    "f", [lambda x: np.sign(x[0] - x[1] / 3), lambda x: np.sin(x[0]) + 0.1 * (x[1] > 3)]
)
def test_a_jump_has_infinite_energy(f, dim):
    assert normal(dim).energy(f).value == math.inf


def test_a_step_between_the_points_is_not_taken_for_a_constant(dim):
    energy = normal(dim).energy(lambda x: np.clip((x[0] + x[1] / 3 - 0.3) * 1e6, 0, 1))
    assert energy.doubt


def test_a_kink_or_a_jump_at_the_edge_of_the_support_costs_nothing(dim):
    half = half_space(lambda x: np.sum(x**2) / 2, dim)
    energy = half.energy(lambda x: np.where(x[0] > -x[1], np.abs(x[0]), 7.0))
    assert energy.doubt is None
    assert abs(energy.value - 1) <= energy.error


def test_fisher_information_is_infinite_where_the_ratio_jumps(dim):
    half = half_space(lambda x: np.sum(x**2) / 2, dim)
    stepped = ts.Measure(lambda x: np.sum(x**2) / 2 + 0.1 * (x[0] > x[1]), dim)
    assert ts.fisher(half, normal(dim)).value == ts.fisher(stepped, normal(dim)).value == math.inf
    shared_edge = ts.fisher(half_space(lambda x: np.sum(x**2), dim), half)
    assert abs(shared_edge.value - dim / 2) <= shared_edge.error
