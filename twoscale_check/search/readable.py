"""Short formulas in round numbers that break a claim, where its optimal witness is a table."""

import math
from collections.abc import Callable, Iterator
from itertools import compress
from typing import Any, NamedTuple

import autograd.numpy as anp
import numpy as np

from ..arguments import MAX_DENSITY_DIM, Array
from ..claims import Claim
from ..constants.constant import Constant, Sides
from ..constants.witness import Ridge
from ..evaluation import independently
from ..functions.base import Function
from ..functions.phi import SQUARE, XLOGX
from ..functions.user import as_function
from ..measures.measure import Measure
from ..measures.pushforward import Pushforward
from ..quadrature.estimate import Estimate
from ..quadrature.region import Terms

KINDS = ("poincare", "log_sobolev", "phi_sobolev", "exc", "exc_l1")
CONFIRMATIONS = 3
"""How many promising formulas are evaluated in full before giving up."""
TIE = 1e-7


class Formula(NamedTuple):
    """`profile` takes one number or an array of them; `text` has @ in their place."""

    text: str
    profile: Callable[[Any], Any]


class Readable(NamedTuple):
    text: str
    function: Function
    sides: Sides


def law_of(constant: Constant) -> Measure:
    """The measure that the witness lives on."""
    law: Measure = constant.subject if constant.at is None else constant.subject.at(constant.at)
    return law


def worst_y(constant: Constant) -> Array:
    assert constant.at is not None, "only a kernel's constant has one"
    return np.atleast_1d(constant.at)


def nodes_of(law: Measure) -> tuple[Array, Array]:
    """Points and probability weights that are good enough to compare and to plot with."""
    from ..constants.ritz import fixed_rule

    return fixed_rule(law)


def readable_witness(claim: Claim, constant: Constant) -> Readable | None:
    """The simplest formula whose violation of the claim is confirmed, if there is one."""
    applies = claim.kind in KINDS and claim.metric is None and claim.subject.dim <= MAX_DENSITY_DIM
    if not (applies and isinstance(constant.witness, Function)):
        return None
    if claim.kind.startswith("exc") and claim.subject.dim > 1 and _is_costly(constant):
        return None
    screen = _Screen(claim, constant)
    with np.errstate(all="ignore"):
        best = map(screen.best, _families(claim, screen.u, screen.mass))
        promising = [formula for formula in best if screen.ratio(formula) > claim.value]
    for formula in promising[:CONFIRMATIONS]:
        function = _along(screen.direction, formula)
        with independently():
            sides = _sides(claim, constant, function)
        violated = (sides.left <= claim.value * sides.right).status == "violated"
        if violated and math.isfinite(sides.left.value):
            return Readable(_written(formula, screen.direction), function, sides)
    return None


def _is_costly(constant: Constant) -> bool:
    """Scores at every node take too long for sampler code, and cannot improve on a ridge."""
    is_short = isinstance(constant.witness, Ridge) and constant.subject.dim > 2
    return is_short or isinstance(law_of(constant), Pushforward)


class _Screen:
    """Compares functions of u = direction · x cheaply, on fixed nodes and without errors."""

    def __init__(self, claim: Claim, constant: Constant) -> None:
        self.claim = claim
        points, weights = nodes_of(law_of(constant))
        points, self.mass = points[weights > 0], weights[weights > 0]
        self.direction = _main_direction(constant.witness, points, self.mass)
        self.u = points @ self.direction
        self.step = 1e-5 * _spread(self.u, self.mass)
        if claim.kind.startswith("exc"):
            self.score = claim.subject.score(points, worst_y(constant)[None]).value

    def best(self, family: list[Formula]) -> Formula:
        """The shortest of those that tie for the largest ratio, as all tilts of a Gaussian do."""
        ratios = np.array([self.ratio(formula) for formula in family])
        tied = compress(family, ratios >= ratios.max() - TIE * abs(ratios.max()))
        return min(tied, key=lambda formula: len(formula.text))

    def ratio(self, formula: Formula) -> float:
        kind, mass, f = self.claim.kind, self.mass, formula.profile(self.u)
        rise = formula.profile(self.u + self.step) - formula.profile(self.u - self.step)
        slope = np.abs(rise) * np.linalg.norm(self.direction) / (2 * self.step)
        if kind.startswith("exc"):
            left: Any = np.linalg.norm(mass * (f - mass @ f) @ self.score)
            right = mass @ slope if kind == "exc_l1" else np.sqrt(mass @ slope**2)
        elif kind == "log_sobolev":
            left, right = mass @ XLOGX.bregman(f**2, mass @ f**2), 2 * mass @ slope**2
        else:
            phi = self.claim.phi or SQUARE
            if not phi.domain[0] <= f.min() <= f.max() <= phi.domain[1]:
                return 0.0
            left, right = mass @ phi.bregman(f, mass @ f), mass @ (phi.second(f) * slope**2) / 2
        return float(left / right) if math.isfinite(left / right) else 0.0


def _main_direction(witness: Function, points: Array, mass: Array) -> Array:
    """Along which the witness varies most, to two digits."""
    if points.shape[1] == 1:
        return np.ones(1)
    slopes = np.nan_to_num(witness.gradient(points).value, posinf=0.0, neginf=0.0)
    direction = np.linalg.eigh((slopes.T * mass) @ slopes)[1][:, -1]
    return np.asarray(np.round(direction / direction[np.abs(direction).argmax()], 2))


def _quantiles(u: Array, mass: Array, levels: Any) -> Array:
    return np.asarray(np.quantile(u, levels, method="inverted_cdf", weights=mass))


def _spread(u: Array, mass: Array) -> float:
    return float(np.ptp(_quantiles(u, mass, [0.1, 0.9])) or np.ptp(u)) / 2


def _families(claim: Claim, u: Array, mass: Array) -> Iterator[list[Formula]]:
    """From the shortest to the longest."""
    spread = _spread(u, mass)
    digits = -math.floor(math.log10(spread / 2))
    levels = [0.5, 0.3, 0.7, 0.1, 0.9, 1e-2, 1 - 1e-2, 1e-4, 1 - 1e-4]
    places = [round(float(at), digits) for at in (mass @ u, *_quantiles(u, mass, levels))]
    left, right = places[4:6]
    places = list(dict.fromkeys([*places, round((left + right) / 2, digits)]))
    sizes = [float(f"{size:.1g}") for size in np.geomspace(0.05, 20, 14) / spread]
    rates = list(dict.fromkeys(sizes))
    signed = [sign * rate for rate in rates for sign in (1, -1)]
    centre = places[0]
    origin = centre if abs(centre) > 3 * spread else 0.0

    tilts = [_shape("exp({})", anp.exp, rate, origin) for rate in signed]
    steps = [_shape("tanh({})", anp.tanh, rate, at) for rate in rates for at in places]
    finer = [float(f"{size:.2g}") for size in np.geomspace(0.3, 6, 24) / spread]
    fine_steps = [_shape("tanh({})", anp.tanh, rate, at) for rate in finer for at in places[:2]]
    waves = [_shape("sin({})", anp.sin, rate, centre) for rate in rates]
    if claim.kind in ("log_sobolev", "phi_sobolev"):
        yield tilts
        for shapes in (steps, fine_steps, waves):
            yield [_lifted(shape, size) for shape in shapes for size in (1, -1, 0.5, -0.5, 0.1)]
        return
    yield [Formula("@", lambda t: t)]
    yield [_shape("({})²", lambda t: t**2, 1, at) for at in places]
    yield from (steps, tilts, fine_steps, waves)


def _shape(template: str, outer: Callable[[Any], Any], rate: float, at: float) -> Formula:
    inner = f"@ - {at:.15g}".replace("- -", "+ ") if at else "@"
    if rate != 1:
        inner = f"{rate:g} ({inner})" if at else f"{rate:g} @"
    return Formula(
        template.format(inner).replace("(@)²", "@²"), lambda t: outer(rate * (t - at if at else t))
    )


def _lifted(shape: Formula, size: float) -> Formula:
    factor = "" if abs(size) == 1 else f"{abs(size):g} "
    text = f"1 {'+' if size > 0 else '-'} {factor}{shape.text}"
    return Formula(text, lambda t: 1 + size * shape.profile(t))


def _written(formula: Formula, direction: Array) -> str:
    if direction.size == 1:
        return formula.text.replace("@", "x")
    terms = [
        f"{weight:g} x[{i}]".removeprefix("1 ") for i, weight in enumerate(direction) if weight
    ]
    u = " + ".join(terms).replace("+ -", "- ")
    if len(terms) == 1 or formula.text == "@":
        return formula.text.replace("@", u)
    return f"{formula.text.replace('@', 'u')}, with u = {u}"


def _along(direction: Array, formula: Formula) -> Function:
    def f(x: Any) -> Any:
        return formula.profile(x[0] if direction.size == 1 else anp.dot(direction, x))

    return as_function(f, direction.size, role="witness")


def _sides(claim: Claim, constant: Constant, f: Function) -> Sides:
    law = law_of(constant)
    if claim.kind == "log_sobolev":
        return Sides(law.entropy(lambda x: f(x) ** 2), 2 * law.energy(f))
    if not claim.kind.startswith("exc"):
        phi = claim.phi or SQUARE
        return Sides(law.phi_entropy(phi, f), law.energy(f, phi) / 2)

    def terms(x: Array) -> Terms:
        (score, error), values = claim.subject.score(x, worst_y(constant)[None]), f.values(x)
        slope = np.linalg.norm(f.gradient(x).value, axis=1)
        noise = (error + np.zeros_like(score)).T * np.abs(values)
        return Terms(0.0, np.vstack([score.T * values, slope]), np.vstack([noise, 0 * slope]))

    *pulls, mean_slope = (integral.estimate() for integral in law.integrate(terms))
    left = sum((pull**2 for pull in pulls), Estimate(0.0)) ** 0.5
    return Sides(left, mean_slope if claim.kind == "exc_l1" else law.energy(f) ** 0.5)
