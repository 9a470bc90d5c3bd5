"""Plain quadrature that witness scripts are made of. Each script gets a copy of what it uses.

Nothing here may use the rest of the package: a script is evidence because it shares no code
with the solvers. Functions take one point, and means are Decimals, which do not underflow.
"""

import decimal
import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

Fn = Callable[..., Any]


class Law(NamedTuple):
    """Weighted points, each with a short step over which to take slopes."""

    points: Any
    log_weights: Any
    steps: Any


def panels(edges: Any, order: int) -> Law:
    """Lebesgue measure, by a Gauss-Legendre rule between each two edges."""
    edges = np.unique(edges)
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(edges)[:, None] / 2
    points = (edges[:-1, None] + half * (1 + nodes)).reshape(-1, 1)
    return Law(points, np.log(half * weights).ravel(), 1e-4 * (half * weights).ravel())


def box(edges: Sequence[Any], axes: Any, order: int, centre: Any = 0.0) -> Law:
    """The product of such rules in z, for x = centre + axes @ z."""
    rules = [panels(along, order) for along in edges]
    points, log_weights, steps = (
        np.stack(np.meshgrid(*parts), axis=-1).reshape(-1, len(rules))
        for parts in zip(*rules, strict=True)
    )
    steps = (steps * np.linalg.norm(axes, axis=0)).min(axis=1)
    return Law(centre + points @ axes.T, log_weights.sum(axis=1), steps)


def scattered(centre: Any, cov: Any, order: int) -> Law:
    """Lebesgue measure, by importance sampling at 2**order quasi-random points."""
    uniform = stats.qmc.Sobol(len(centre), seed=order).random_base2(order) + 2.0**-32
    z, root = stats.t(12).ppf(uniform), np.linalg.cholesky(cov)
    steps = np.full(len(z), 1e-5 * np.diag(root).min())
    return Law(centre + z @ root.T, -stats.t(12).logpdf(z).sum(axis=1), steps)


def density(potential: Fn, rule: Law, support: Any = None) -> Law:
    """The probability proportional to exp(-potential)."""
    low, high = (-np.inf, np.inf) if support is None else np.transpose(support)
    inside = ((rule.points >= low) & (rule.points <= high)).all(axis=1)
    values = np.full(len(inside), np.inf)
    values[inside] = np.ravel([potential(x.copy()) for x in rule.points[inside]])
    log_weights = rule.log_weights - np.where(np.isnan(values), np.inf, values)
    return rule._replace(log_weights=log_weights - special.logsumexp(log_weights))


def pushed(transform: Fn, law: Law, step: float) -> Law:
    """The law of transform(z)."""
    points = np.array([np.ravel(transform(z.copy())) for z in law.points])
    return Law(points, law.log_weights, np.full(len(points), step))


def noise(directions: Any, order: int) -> Law:
    """A standard normal vector, projected onto these orthonormal columns."""
    count = directions.shape[1]
    edges = np.linspace(-12, 12, 17) if count == 1 else [-7, -4, -2, 0, 2, 4, 7]
    if count <= 3:
        return density(lambda z: z @ z / 2, box([edges] * count, directions, order))
    return density(lambda z: z @ z / 2, scattered(np.zeros(count), np.eye(count), order))


def joint(kernel: Fn, mixing: Law) -> Law:
    """The law of (x, y), for y from `mixing` and x from kernel(y)."""
    parts = []
    for y, log_weight, step in zip(*mixing, strict=True):
        if log_weight > -200:
            x, log_weights, steps = kernel(y)
            pairs = np.hstack([x, np.tile(y, (len(x), 1))])
            parts.append((pairs, log_weights + log_weight, np.minimum(steps, step)))
    return Law(*map(np.concatenate, zip(*parts, strict=True)))


def mixture(kernel: Fn, mixing: Law) -> Law:
    """The law of x alone."""
    pairs, log_weights, steps = joint(kernel, mixing)
    x = pairs[:, : -mixing.points.shape[1]]
    points, first, group = np.unique(x, axis=0, return_index=True, return_inverse=True)
    merged = np.full(len(points), -np.inf)
    np.logaddexp.at(merged, group.ravel(), log_weights)
    return Law(points, merged, steps[first])


def table(knots: Any, values: Any, slopes: Any) -> Fn:
    """The cubic spline with these values and slopes, constant outside its knots."""
    from scipy.interpolate import CubicHermiteSpline

    spline = CubicHermiteSpline(knots, values, slopes)
    return lambda x: float(spline(min(max(x[0], knots[0]), knots[-1])))


def surface(knots: Sequence[Any], coefficients: Any, degree: int, axes: Any, centre: Any) -> Fn:
    """A tensor-product B-spline in z, for x = centre + axes @ z, constant outside its knots."""
    from scipy.interpolate import NdBSpline

    low, high = [along[0] for along in knots], [along[-1] for along in knots]
    padded = tuple(np.pad(along, degree, mode="edge") for along in knots)
    spline, inverse = NdBSpline(padded, coefficients, degree), np.linalg.inv(axes)
    return lambda x: float(spline(np.minimum(np.maximum(inverse @ (x - centre), low), high)))


def wide(number: Any) -> Decimal:
    return number if isinstance(number, Decimal) else Decimal(float(np.ravel(number)[0]))


def average(law: Law, value_at: Fn) -> Decimal:
    """The weighted mean of value_at(i), over the indices i of the points."""
    total = mass = Decimal(0)
    for i in np.flatnonzero(law.log_weights > -np.inf):
        level = law.log_weights[i]
        weight = Decimal(math.exp(level)) if level > -700 else Decimal(level).exp()
        total, mass = total + weight * wide(value_at(i)), mass + weight
    return total / mass


def expect(law: Law, f: Fn) -> Decimal:
    return average(law, lambda i: f(law.points[i]))


def square(t: Decimal) -> Decimal:
    return t * t


def xlogx(t: Decimal) -> Decimal:
    return t * t.ln() if t else t


def phi_entropy(law: Law, phi: Fn, f: Fn) -> Decimal:
    """E phi(f) - phi(E f)."""
    return expect(law, lambda x: phi(wide(f(x)))) - wide(phi(expect(law, f)))


def variance(law: Law, f: Fn) -> Decimal:
    return phi_entropy(law, square, f)


def entropy(law: Law, f: Fn) -> Decimal:
    return phi_entropy(law, xlogx, f)


def gradient(f: Fn, x: Any, step: float) -> Any:
    """By central differences."""
    pairs = [(x + move, x - move) for move in step * np.eye(len(x))]
    return np.array([float(wide(f(a)) - wide(f(b))) / (a - b).sum() for a, b in pairs])


def length(vector: Any, root: Any = None) -> Decimal:
    """|vector|, or in a metric |root @ vector|."""
    return Decimal(math.hypot(*np.ravel(vector if root is None else root @ vector)))


def energy(law: Law, f: Fn, phi: Fn | None = None, root: Any = None, power: int = 2) -> Decimal:
    """E |grad f|**power, weighted by phi''(f) if phi is given."""

    def term(i: int) -> Decimal:
        slope = length(gradient(f, law.points[i], law.steps[i]), root) ** power
        if phi is None or not slope:
            return slope
        t = wide(f(law.points[i]))
        h = (abs(t) or 1) / Decimal(10**5)
        return slope * (wide(phi(t + h)) - 2 * wide(phi(t)) + wide(phi(t - h))) / h**2

    return average(law, term)


def score(potential: Fn, law: Law, y: Any, u: Any, step: float) -> Fn:
    """x -> the derivative of log p_y(x) along u."""
    move = step * u / np.linalg.norm(u)

    def slope(x: Any) -> Decimal:
        rise = wide(potential(x, y + move)) - wide(potential(x, y - move))
        return rise * length(u) / wide(2 * step)

    mean = expect(law, slope)
    return lambda x: mean - slope(x)


def tv(a: Law, b: Law) -> float:
    return float(np.abs(np.exp(a.log_weights) - np.exp(b.log_weights)).sum() / 2)


def kl(a: Law, b: Law) -> Decimal:
    return average(a, lambda i: a.log_weights[i] - b.log_weights[i])


def renyi(a: Law, b: Law, q: float) -> Decimal:
    if q == 1:
        return kl(a, b)
    terms = (q * a.log_weights + (1 - q) * b.log_weights)[a.log_weights > -np.inf]
    return wide(special.logsumexp(terms) / (q - 1))


def f_divergence(a: Law, b: Law, phi: Fn) -> Decimal:
    mean = average(b, lambda i: phi(wide(a.log_weights[i] - b.log_weights[i]).exp()))
    return mean - wide(phi(Decimal(1)))


def w1(a: Law, b: Law) -> float:
    """On the line, the area between the distribution functions."""
    weights = np.exp(a.log_weights), np.exp(b.log_weights)
    return float(stats.wasserstein_distance(a.points[:, 0], b.points[:, 0], *weights))


def w2(a: Law, b: Law) -> float:
    """On the line, the root mean square gap between the quantile functions."""
    levels = (np.arange(10**5) + 0.5) / 10**5
    first, second = (
        np.interp(levels, np.cumsum(weights) - weights / 2, law.points[:, 0])
        for law, weights in ((a, np.exp(a.log_weights)), (b, np.exp(b.log_weights)))
    )
    return float(np.sqrt(np.mean((first - second) ** 2)))


def moment_gap(a: Law, b: Law, centre: Any, spread: Any, degree: int) -> float:
    """The largest difference between two laws in E[x_i x_j**(degree - 1)], once standardised."""
    moments = []
    for law in (a, b):
        x = (law.points - centre) / spread
        moments.append((x.T * np.exp(law.log_weights)) @ x ** (degree - 1))
    return float(np.abs(moments[0] - moments[1]).max())


def evaluated(sides: Fn, orders: Sequence[int]) -> list[tuple[Decimal, Decimal]]:
    """Both sides by a coarse rule and by a fine one."""
    with decimal.localcontext() as context, np.errstate(all="ignore"):
        context.Emin, context.Emax = decimal.MIN_EMIN, decimal.MAX_EMAX
        context.clear_traps()
        pairs = [sides(order) for order in orders]
    return [(wide(left), wide(right)) for left, right in pairs]


def violated(pairs: Sequence[Any], factor: float = 1.0, floor: float = 0.0) -> bool:
    """Whether left > factor * right, by more than three times the gap between the two rules.

    The excess is relative to the sides, or to `floor` if they are smaller.
    """
    with decimal.localcontext() as context:
        context.Emin, context.Emax = decimal.MIN_EMIN, decimal.MAX_EMAX
        context.clear_traps()
        scaled = [(left, wide(factor) * right) for left, right in pairs]
        coarse, fine = (
            1.0 if a == math.inf != b else float((a - b) / (abs(a) + abs(b) + wide(floor)))
            for a, b in scaled
        )
    return fine > 3 * abs(fine - coarse) + 1e-9
