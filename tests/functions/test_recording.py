"""Code in many styles is recorded, and its replay matches direct calls and differences."""

import functools
import math
import tracemalloc

import autograd
import autograd.extend
import autograd.numpy as anp
import numpy as np
import pytest
import scipy.special
import scipy.stats
from autograd.scipy.special import gammaln, logsumexp
from autograd.scipy.stats import multivariate_normal, norm, t
from scipy.special import logsumexp as plain_logsumexp

from twoscale_check.evaluation import independently
from twoscale_check.functions.compose import bind
from twoscale_check.functions.formula import source
from twoscale_check.functions.user import as_function, hinted

MATRIX = np.array([[3.0, -0.4, 0.2], [-0.4, 1.5, 0.7], [0.2, 0.7, 2.0]])
CENTRE = np.array([0.2, -1.0, 0.6])
DESIGN = np.random.default_rng(1).normal(size=(7, 3))
POINTS = np.random.default_rng(2).normal(size=(12, 3))
BUFFER = np.zeros(3)


def unpacked(x):
    a, b, c = x
    return a * b - c**3


def accumulated(x):
    total = np.zeros(3)
    for row in DESIGN:
        total += row * x**2
    return total.sum()


def assigned(x):
    z = np.zeros(3)
    z[0], z[1:] = x[2] ** 2, np.sin(x[:2])
    return z @ MATRIX @ z


def changes_its_argument(x):
    alias = x
    alias -= CENTRE
    x[0] = 2 * x[1]
    return x @ x


def branching(x):
    if x[0] > 0 and x[1] < 0.3:
        return x[2] ** 2
    if -0.5 < x[2] < 0.5 or not x[1] > 0:
        return max(x[0], x[1], 0.1) + min(x)
    return 4


def reused_buffer(x):
    total = 0.0
    for k in range(3):
        BUFFER[:] = k
        total = total + anp.dot(BUFFER, x**2)
    return total


def helper(value):
    return math.log(1 + math.exp(value), 2)


class Model:
    scale = 2.0

    def __call__(self, x):
        return math.cos(x[0]) * self.scale

    def energy(self, x, shift):
        return float(np.sum(np.asarray(x, dtype=float) ** 2)) + math.sqrt(1 + (x[1] - shift) ** 2)


@autograd.extend.primitive
def custom(x):
    return np.sum(np.sin(x) * x)


def bumpy(x):
    return anp.sum(anp.tanh(anp.dot(DESIGN, x))) + x[0] * x[2] ** 2 + anp.sum(x[1:] ** 4)


RECORDED = {
    "unpacked": unpacked,
    "accumulated": accumulated,
    "assigned": assigned,
    "changes its argument": changes_its_argument,
    "branching": branching,
    "reused buffer": reused_buffer,
    "custom primitive": custom,
    "callable object": Model(),
    "partial method": functools.partial(Model().energy, shift=0.5),
    "math in a helper": lambda x: sum(helper(entry) for entry in x),
    "size one": lambda x: x[:1] ** 2,
    "constant": lambda x: 3,
    "indicator": lambda x: x[0] > 0.1,
    "masks": lambda x: anp.sum((x > 0) * x + ((x > 1) + (x > 0)) + (~(x > 0) & (x > -1)) * x**2),
    "method dot": lambda x: anp.sum(x * MATRIX.dot(x)) + x.dot(x),
    "matrix products": lambda x: anp.trace(anp.outer(x, x) @ MATRIX @ anp.diag(x)),
    "einsum": lambda x: np.einsum("i,ij,j", x, MATRIX, x),
    "solve": lambda x: x @ anp.linalg.solve(MATRIX, x - CENTRE),
    "norms": lambda x: sum(np.linalg.norm(x, order) for order in (None, 1, 3, np.inf)),
    "axes": lambda x: anp.max(DESIGN * x, axis=1).mean() + anp.prod(DESIGN * x, axis=0).sum(),
    "moments": lambda x: anp.var(x) + np.std(DESIGN @ x, ddof=1),
    "moves": lambda x: np.roll(x, 1) @ np.tile(x, 2)[1:4] + np.cumsum(x) @ x[[2, 2, 0]],
    "joins": lambda x: anp.sum(anp.diff(anp.concatenate([x, [1.0], anp.array([x[0], 2])])) ** 2),
    "sorted": lambda x: sorted(x)[1] * np.sort(x)[0],
    "polynomial": lambda x: np.polyval([1.0, -2.0, 0.5], x).sum(),
    "plain array": lambda x: np.sum(np.exp(np.array([x[0], x[1] * x[2]]))),
    "where that broadcasts": lambda x: anp.sum(anp.where(DESIGN[:, 0] > 0, x[0], x[1] ** 2)),
    "NaN in the other branch": lambda x: anp.sum(anp.where(x > 0, anp.sqrt(x) * x, -x)),
    "clip": lambda x: anp.sum(anp.clip(x, -0.5, 0.7) ** 2 + x % 0.9),
    "powers": lambda x: (1 + x[0] ** 2) ** x[1] + 2 ** x[2] + x[0] ** 7 + (4 + x[1]) ** -2,
    "logsumexp": lambda x: logsumexp(DESIGN * x, axis=1).sum() + plain_logsumexp(x, b=[1, 2, 3]),
    "weighted exponentials": lambda x: -anp.log(anp.dot([0.2, 0.3, 0.5], anp.exp(-(x**2)))),
    "logistic": lambda x: -anp.sum(anp.log(1 - 1 / (1 + anp.exp(-DESIGN @ x)))),
    "special": lambda x: anp.sum(gammaln(1 + x**2) + scipy.special.erf(x)),
    "no derivative rule": lambda x: scipy.special.i0(x).sum(),
    "autograd's laws": lambda x: anp.sum(norm.logcdf(x, 1, 2) + t.logpdf(x, 4.0) + norm.pdf(x)),
    "multinormal": lambda x: multivariate_normal.logpdf(x, CENTRE, MATRIX),
    "SciPy's laws": lambda x: scipy.stats.norm(1, scale=3).logpdf(x).sum(),
    "inner gradient": lambda x: anp.sum(autograd.grad(bumpy)(x) ** 2),
    "inner Hessian": lambda x: x @ autograd.hessian(bumpy)(x) @ x,
}


def iterated(x):
    value = abs(x[0]) + 1
    while value < 50:
        value *= 1.9
    return value * 0 + x @ x


def guarded(x):
    try:
        return math.log(x[0] + 0.5)
    except ValueError:
        return x[1] ** 2


def by_type(x):
    return x[0] ** 2 if isinstance(x[0], float) else x[1] ** 2


def through_a_view(x):
    head = x[:2]
    head *= 3
    return x @ x


POINTWISE = {
    "loop of unknown length": iterated,
    "caught exception": guarded,
    "test of the type": by_type,
    "write through a view": through_a_view,
    "mask": lambda x: np.sum(x[x > 0] ** 3),
    "interpolation": lambda x: np.interp(x[0], [-9, 0, 9], [9, 0, 18]),
    "moving matrix": lambda x: np.linalg.slogdet(MATRIX + np.outer(x, x))[1],
}


def called(code, points):
    with np.errstate(all="ignore"):
        return np.array([np.asarray(code(point.copy()), float).item() for point in points])


@pytest.mark.parametrize("name", RECORDED | POINTWISE)
def test_values_and_gradients_are_those_of_direct_calls(name):
    code, step = (RECORDED | POINTWISE)[name], 1e-6
    function = as_function(code, 3)
    slopes = [
        (called(code, POINTS + step * axis) - called(code, POINTS - step * axis)) / (2 * step)
        for axis in np.eye(3)
    ]
    assert function.values(POINTS) == pytest.approx(called(code, POINTS), rel=1e-11)
    assert function.batched == (name in RECORDED), function.graph
    gradient = function.gradient(POINTS)
    assert gradient.value == pytest.approx(np.transpose(slopes), rel=1e-5, abs=1e-6)
    assert np.any(gradient.error) == (name in POINTWISE or name == "no derivative rule")
    along = function.along((POINTS,), POINTS[::-1]).value
    assert along == pytest.approx((gradient.value * POINTS[::-1]).sum(axis=1), abs=1e-7, rel=1e-7)
    with independently():
        function.values(POINTS)
    assert function.batched == (name in RECORDED)


@pytest.mark.parametrize("name", RECORDED)
def test_source_computes_the_same_values_with_numpy_alone(name):
    text, scope = source(as_function(RECORDED[name], 3), "f"), {"np": np}
    if text is None:
        assert name in ("special", "no derivative rule", "autograd's laws", "inner Hessian")
        return
    exec(text, scope)
    assert called(scope["f"], POINTS) == pytest.approx(called(RECORDED[name], POINTS), rel=1e-11)


def test_a_rare_branch_is_not_frozen_out():
    function = as_function(lambda x: 7.0 if 1e5 < x[0] < 1e5 + 1e-6 else x[0], 1)
    function.values(np.zeros((3, 1)))
    assert function.values(np.array([[1.0], [1e5 + 5e-7]])).tolist() == [1.0, 7.0]
    assert function.batched


def test_a_cache_of_the_last_point_is_harmless():
    memory = {"x": np.full(3, np.nan)}

    def remembering(x):
        if not np.all(x == memory["x"]):
            memory.update(x=x, value=x @ x)
        return memory["value"]

    assert as_function(remembering, 3).values(POINTS) == pytest.approx((POINTS**2).sum(axis=1))


def test_a_changed_closure_is_recorded_afresh():
    weights = np.ones(3)

    def weighted(x):
        return weights @ x

    before = as_function(weighted, 3).values(POINTS)
    weights *= 2
    assert as_function(weighted, 3).values(POINTS) == pytest.approx(2 * before)


def test_functions_made_of_functions_are_recorded_and_differentiable():
    inner = as_function(lambda x, y: math.sin(x[0]) * y[1], 1, 2)
    outer = as_function(lambda x: inner(x[:1], x[1:]) + inner(0.5, x[:2]), 3)
    expected = np.sin(POINTS[:, 0]) * POINTS[:, 2] + math.sin(0.5) * POINTS[:, 1]
    assert outer.values(POINTS) == pytest.approx(expected)
    assert outer.batched
    assert autograd.grad(as_function(unpacked, 3))(CENTRE) == pytest.approx([-1.0, 0.2, -1.08])


def test_recording_leaves_autograd_as_it_was():
    as_function(iterated, 3).values(POINTS)
    assert autograd.grad(lambda x: x**3)(2.0) == 12.0


def test_a_large_data_set_is_replayed_in_bounded_memory():
    data = np.random.default_rng(0).normal(size=(5000, 2))
    function = as_function(lambda w: anp.sum((data @ w - 1) ** 2), 2)
    points = np.random.default_rng(1).normal(size=(4000, 2))
    tracemalloc.start()
    values = function.values(points)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 4000 * 5000 * 8 / 10
    assert values[-1] == pytest.approx(((data @ points[-1] - 1) ** 2).sum())


@pytest.mark.parametrize(
    "code",
    [
        lambda x: anp.exp(-((x - 9) ** 2) / 2e-12),
        lambda x: anp.sum(anp.exp(-1e6 * anp.abs(x[0] - np.array([3.0, 9.0])))),
        lambda x: anp.tanh(1e6 * (2 * x - 18)),
        lambda x: 1 / (1 + 1e12 * (x - 9) * (x - 9)),
        lambda x: -logsumexp(-(((x[0] - np.array([0.0, 9.0])) / [1.0, 1e-6]) ** 2)),
        lambda x: 1.0 if abs(x[0] - 9) < 1e-6 else 0.0,
    ],
)
def test_a_narrow_feature_is_read_off_the_record(code):
    near = [at for at in as_function(code, 1).breaks if abs(at - 9) < 1e-4]
    assert min(near) < 9 - 5e-7
    assert max(near) > 9 + 5e-7


def test_breaks_follow_the_current_point_and_spare_smooth_functions():
    assert bind(as_function(lambda x, y: abs(x - np.exp(y)), 1, 1), 1, np.zeros(1)).breaks == (1.0,)
    assert as_function(lambda x: x**4 + anp.log(anp.cosh(x - 1)), 1).breaks == ()
    with hinted((2.0,)):
        assert as_function(iterated, 1).breaks == (2.0,)


SHAPES = dict.fromkeys(
    ["norm", "cauchy", "laplace", "logistic", "gumbel_r", "expon", "uniform"], ()
)
SHAPES |= {"t": (3.5,), "gamma": (2.5,), "beta": (2, 0.7), "lognorm": (0.4,)}
SHAPES |= {"halfnorm": (), "truncnorm": (-0.3, 0.9)}


@pytest.mark.parametrize(("name", "shapes"), SHAPES.items())
@pytest.mark.parametrize("method", ["logpdf", "pdf", "sf"])
def test_scipy_distributions(name, shapes, method):
    family = getattr(scipy.stats, name)
    function = as_function(lambda x: getattr(family, method)(x, *shapes, -0.5, scale=2), 1)
    expected = getattr(family(*shapes, loc=-0.5, scale=2), method)(POINTS.ravel())
    assert function.values(POINTS.reshape(-1, 1)) == pytest.approx(expected, rel=1e-12)
    assert function.batched
