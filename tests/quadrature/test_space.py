"""Integrals in two dimensions and more, against closed forms."""

import math

import autograd.numpy as np
import numpy as onp
import pytest
from scipy.special import ndtr

import twoscale_check as ts
from twoscale_check.evaluation import independently
from twoscale_check.quadrature.region import Terms

ROOT = math.log(2 * math.pi) / 2


def rotation(dim, seed=0):
    return onp.linalg.qr(onp.random.default_rng(seed).standard_normal((dim, dim)))[0]


def oblique_gaussian(widths, centre):
    whitener = rotation(len(widths)) / onp.array(widths)[:, None]
    return lambda x: np.sum(np.dot(whitener, x - centre) ** 2) / 2


def two_wells(offset, width):
    """Unit mass at the origin, and as much again in a narrow well."""
    offset, dim = onp.array(offset), len(offset)
    return lambda x: (
        dim * ROOT
        - np.logaddexp(
            -np.sum(x**2) / 2, -np.sum((x - offset) ** 2) / (2 * width**2) - dim * math.log(width)
        )
    )


def level(inside):
    return lambda x: np.where(inside(x), 0.0 * x[0], np.inf)


# name: potential, dim, support, log of the mass, largest error allowed
MASSES = {
    "far and narrow": (
        oblique_gaussian([1e-4, 1e-4], 1e4),
        2,
        None,
        2 * ROOT - 8 * math.log(10),
        1e-7,
    ),
    "elongated": (oblique_gaussian([1e-3, 1e3], 30.0), 2, None, 2 * ROOT, 1e-7),
    "curved": (lambda x: x[0] ** 2 / 2 + (x[1] - x[0] ** 2) ** 2 / 2, 2, None, 2 * ROOT, 1e-6),
    "hidden well": (two_wells([25.0, 17.0], 0.3), 2, None, math.log(2), 1e-6),
    "heavy tail": (lambda x: 1.5 * np.log(1 + np.sum(x**2)), 2, None, 2 * ROOT, 1e-6),
    "tails on axes": (lambda x: np.sum(np.log(1 + x**2)), 2, None, 2 * math.log(math.pi), 1e-3),
    "kinks": (lambda x: np.sum(np.abs(np.dot(rotation(2), x))), 2, None, math.log(4), 1e-4),
    "disc": (level(lambda x: np.sum((x - 3) ** 2) < 1), 2, None, math.log(math.pi), 1e-3),
    "triangle": (level(lambda x: np.sum(x) < 1), 2, (0, 1), -math.log(2), 1e-3),
    "poles": (lambda x: np.sum(x + np.log(x) / 2), 2, (0, None), math.log(math.pi), 1e-3),
    "three": (oblique_gaussian([0.1, 2, 5], -7.0), 3, None, 3 * ROOT, 1e-4),
    "cube": (lambda x: 0 * x[0], 8, (-1, 1), 8 * math.log(2), 5e-3),
    "twenty": (oblique_gaussian(onp.geomspace(0.01, 100, 20), 50.0), 20, None, 20 * ROOT, 5e-3),
    "ten kinks": (lambda x: np.sum(np.abs(x)), 10, None, 10 * math.log(2), 1e-2),
    "wells in six": (two_wells([9.0, -9, 4, 0, 0, 1], 0.7), 6, None, math.log(2), 1e-2),
}


@pytest.mark.parametrize("name", MASSES)
def test_the_mass_is_found_within_its_error(name):
    potential, dim, support, truth, allowed = MASSES[name]
    found = ts.Measure(potential, dim, support).log_normaliser
    assert found.doubt is None
    assert abs(found.value - truth) <= found.error <= allowed


@pytest.mark.parametrize("dim", [2, 6])
@pytest.mark.parametrize(
    ("potential", "remedy"),
    [
        (lambda x: -np.sum(x**2), "log density"),
        (lambda x: np.sum(x[1:] ** 2), "every coordinate"),
        (lambda x: -np.log(np.exp(-np.sum(x**2)) + 1e-12), "levels off at 27.6"),
        (lambda x: np.where(np.sum(x**2) < 1, 0.0, 1e10), "return inf instead"),
        (lambda x: np.log(1 + np.sum(x**2)), "grow faster"),
        (lambda x: np.inf + x[0], "support="),
    ],
)
def test_what_cannot_be_normalised_is_refused(potential, remedy, dim):
    with pytest.raises(ts.DefinitionError, match=remedy):
        _ = ts.Measure(potential, dim).log_normaliser


def test_a_potential_that_is_not_a_number_in_the_bulk_is_refused():
    with pytest.raises(ts.DefinitionError, match="not a number"):
        _ = ts.Measure(lambda x: np.sum(x**2) + np.sqrt(x[0]), 2).log_normaliser


@pytest.mark.parametrize("dim", [2, 3])
def test_the_rule_follows_an_integrand_far_from_the_density(dim):
    rate = onp.full(dim, 40.0)
    (found,) = ts.gaussian(onp.zeros(dim), 1.0).integrate(lambda x: Terms(x @ rate))
    assert abs(found.log().value - rate @ rate / 2) <= found.log().error < 1e-3


def test_errors_cover_jumps_at_any_angle():
    normal, random = ts.gaussian([0.0, 0.0], 1.0), onp.random.default_rng(1)
    for angle in [0.0, math.pi / 4, *random.uniform(0, 6, 4)]:
        unit, at = onp.array([math.cos(angle), math.sin(angle)]), random.uniform(-2, 2)
        (found,) = normal.integrate(lambda x, u=unit, at=at: Terms(0.0, 1.0 * (x @ u < at)))
        assert abs(found.estimate().value - ndtr(at)) <= found.estimate().error < 1e-3


def test_a_divergent_integral_is_infinite():
    cauchy = ts.Measure(MASSES["heavy tail"][0], 2)
    found = cauchy.expect(lambda x: np.sum(x**2))
    assert found.value == math.inf
    assert 0 < found.lower < math.inf


def test_degenerate_weights_carry_a_doubt():
    normal = ts.gaussian(onp.zeros(6), 1.0)
    assert normal.expect(lambda x: np.exp(x[0] / 2)).doubt is None
    assert "degenerate" in normal.expect(lambda x: np.sum(x**2) ** -2.9).doubt
    assert "overflows" in normal.expect(lambda x: np.exp(x[0] ** 2 / 2)).doubt


@pytest.mark.parametrize(
    ("f", "mean"),
    [
        (lambda t: np.exp(7 * t), math.exp(24.5)),
        (lambda t: np.cosh(7 * t), math.exp(24.5)),
        (lambda t: 1 + np.exp(9 * t - 40.5), 2.0),
        (lambda t: 1.0 * (t > 3), ndtr(-3)),
    ],
)
def test_points_are_sent_where_the_integrand_has_its_mass(f, mean):
    direction = rotation(12)[0]
    found = ts.gaussian(onp.zeros(12), 1.0).expect(lambda x: f(np.dot(direction, x)))
    assert found.doubt is None
    assert abs(found.value - mean) <= found.error < 0.05 * mean


def test_an_event_that_no_point_sees_is_not_impossible():
    found = ts.gaussian(onp.zeros(6), 1.0).expect(lambda x: np.where(x[0] > 6.5, 1.0, 0.0))
    assert found.doubt or found.upper > ndtr(-6.5)


@pytest.mark.parametrize("dim", [2, 5])
def test_other_regions_are_resolved_too(dim):
    wide = ts.Measure(lambda x: np.sum(x**2) / 2, dim)
    narrow = ts.Measure(lambda x: np.sum((x - 9) ** 2) * 50, dim, support=(0, None))
    (found,) = wide.region.integrate(lambda x: Terms(narrow.log_density(x)), others=[narrow.region])
    assert abs(found.estimate().value - 1) <= found.estimate().error + narrow.log_normaliser.error


@pytest.mark.parametrize("dim", [2, 3, 7])
def test_a_confirmation_uses_other_points(dim):
    measure = ts.Measure(lambda x: np.sum(x**2) / 2, dim)
    first = measure.region.rule.points
    with independently():
        second = measure.region.rule.points
    assert not {*map(tuple, first)} & {*map(tuple, second)}


def test_a_gaussian_in_a_thousand_dimensions():
    found = ts.gaussian(onp.ones(1000), 2.0).expect(lambda x: np.sum(x**2))
    assert abs(found.value - 3000) <= found.error < 30


@pytest.mark.parametrize(("spread", "widths"), [(8.0, [1.5, 0.5, 0.2]), (0.0, [1.0, 0.01])])
def test_every_component_written_in_a_mixture_is_found(spread, widths):
    dim, widths = 12, onp.array(widths)
    centres = spread * onp.random.default_rng(0).standard_normal((len(widths), dim))

    def potential(x):
        return -np.log(np.sum(np.exp(-np.sum((x - centres) ** 2, 1) / widths**2 / 2) / widths**dim))

    mass = ts.Measure(potential, dim).log_normaliser
    assert mass.doubt is None
    assert abs(mass.value - math.log(len(widths)) - dim * ROOT) <= mass.error < 1e-2


@pytest.mark.parametrize("dim", [2, 8])
def test_a_narrow_bump_in_a_test_function_is_found(dim):
    variance = 1e-5
    mean = (variance / (1 + variance)) ** (dim / 2) * math.exp(-dim / 8 / (1 + variance))
    found = ts.gaussian(onp.zeros(dim), 1.0).expect(
        lambda x: 1 + np.exp(-np.sum((x - 0.5) ** 2) / (2 * variance)) / mean
    )
    assert abs(found.value - 2) <= found.error < 1e-2


def test_wells_past_counting_need_a_product():
    def well(x):
        return np.sum(6 * (x**2 - 1) ** 2)

    turn = rotation(9)
    assert ts.Measure(lambda x: well(np.dot(turn, x)), 9).log_normaliser.doubt
    found = ts.product(*[ts.Measure(well)] * 9).expect(lambda x: 1.0 * (x[0] * x[8] > 0))
    assert found.doubt is None
    assert abs(found.value - 0.5) <= found.error < 2e-2


def test_a_pole_that_cannot_be_integrated_carries_a_doubt():
    normal = ts.gaussian(onp.zeros(2), 1.0)
    assert normal.energy(lambda x: np.abs(x[0]) ** 0.5).doubt
    assert normal.energy(lambda x: np.abs(x[0]) ** 0.75).doubt is None
