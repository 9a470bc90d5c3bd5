"""Plain quadrature that witness scripts are made of. Each script gets a copy of what it uses.

Nothing here may use the rest of the package: a script is evidence because it shares no code
with the solvers. Functions take one point, and means are Decimals, which do not underflow.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import numpy as np
from scipy import interpolate, special, stats

Fn = Callable[..., Any]
Law = tuple[Any, Any, Any]
"""Points, the logarithms of their weights, and for each a short step over which to take slopes."""


def panels(edges: Any, order: int) -> Law:
    """Gauss-Legendre points between the edges, their log weights, and steps for slopes."""
    nodes, weights = np.polynomial.legendre.leggauss(order)
    half = np.diff(edges)[:, None] / 2
    points, sizes = np.ravel(edges[:-1, None] + half * (1 + nodes)), np.ravel(half * weights)
    return points[:, None], np.log(sizes), sizes / 1e4 + 1e-14 * abs(points)


def box(edges: Sequence[Any], axes: Any, order: int, centre: Any = 0.0) -> Law:
    """The product of such rules in z, for x = centre + axes @ z."""
    rules = [panels(np.unique(along), order) for along in edges]
    grids = [np.stack(np.meshgrid(*parts), axis=-1) for parts in zip(*rules, strict=True)]
    points, levels, steps = (grid.reshape(-1, len(rules)) for grid in grids)
    steps = (steps * np.linalg.norm(axes, axis=0)).min(axis=1)
    return centre + points @ axes.T, levels.sum(axis=1), steps


def scattered(centre: Any, cov: Any, order: int) -> Law:
    """Lebesgue measure, by importance sampling at 2**order quasi-random points."""
    uniform = stats.qmc.Sobol(len(centre), seed=order).random_base2(order) + 2.0**-32
    z, root = stats.t(12).ppf(uniform), np.linalg.cholesky(cov)
    steps = np.full(len(z), 1e-5 * np.diag(root).min())
    return centre + z @ root.T, -stats.t(12).logpdf(z).sum(axis=1), steps


def within(potential: Fn, low: Any, high: Any) -> Fn:
    return lambda x: np.ravel(potential(x))[0] if np.all((low <= x) & (x <= high)) else np.inf


def density(potential: Fn, rule: Law) -> Law:
    """The probability proportional to exp(-potential). There is none where that is NaN."""
    points, levels, steps = rule
    levels = np.fmax(levels - np.hstack([potential(x.copy()) for x in points]), -np.inf)
    return points, special.log_softmax(levels), steps


def pushed(transform: Fn, law: Law, step: float) -> Law:
    """The law of transform(z)."""
    points = np.array([np.ravel(transform(z.copy())) for z in law[0]])
    return points, law[1], np.full(len(points), step)


def noise(directions: Any, order: int) -> Law:
    """A standard normal vector, projected onto these orthonormal columns."""
    count = directions.shape[1]
    edges = np.linspace(-12, 12, 17) if count == 1 else [-7, -4, -2, 0, 2, 4, 7]
    if count <= 3:
        return density(lambda z: z @ z / 2, box([edges] * count, directions, order))
    return density(lambda z: z @ z / 2, scattered(np.zeros(count), np.eye(count), order))


def metropolis(log_chance: Fn, proposal: Law, y: Any) -> Law:
    """Move to the proposed x with probability exp(log_chance(x)), and else stay at y."""
    points, levels, steps = proposal
    chances = np.minimum(np.fmax(np.hstack([log_chance(x.copy()) for x in points]), -np.inf), 0)
    staying = np.log(np.exp(levels) @ -np.expm1(chances))
    return np.vstack([points, y]), np.append(levels + chances, staying), np.append(steps, steps[0])


def joint(kernel: Fn, mixing: Law) -> Law:
    """The law of (x, y), for y from `mixing` and x from kernel(y)."""
    parts = []
    for y, level, step in zip(*mixing, strict=True):
        if level > -200:
            x, levels, steps = kernel(y)
            pairs = np.hstack([x, np.tile(y, (len(x), 1))])
            parts.append((pairs, levels + level, np.minimum(steps, step)))
    points, levels, steps = map(np.concatenate, zip(*parts, strict=True))
    return points, levels, steps


def mixture(kernel: Fn, mixing: Law) -> Law:
    """The law of x alone."""
    pairs, levels, steps = joint(kernel, mixing)
    x = pairs[:, : -mixing[0].shape[1]]
    points, first, group = np.unique(x, axis=0, return_index=True, return_inverse=True)
    merged = np.full(len(points), -np.inf)
    np.logaddexp.at(merged, group.ravel(), levels)
    return points, merged, steps[first]


def table(knots: Any, values: Any, slopes: Any) -> Fn:
    """The cubic spline with these values and slopes, constant outside its knots."""
    spline = interpolate.CubicHermiteSpline(knots, values, slopes)
    return lambda x: spline(min(max(x[0], knots[0]), knots[-1]))


def surface(knots: Sequence[Any], coefficients: Any, degree: int, axes: Any, centre: Any) -> Fn:
    """A tensor-product B-spline in z, for x = centre + axes @ z, constant outside its knots."""
    low, high = [along[0] for along in knots], [along[-1] for along in knots]
    padded = tuple(np.pad(along, degree, mode="edge") for along in knots)
    spline, inverse = interpolate.NdBSpline(padded, coefficients, degree), np.linalg.inv(axes)
    return lambda x: spline(np.minimum(np.maximum(inverse @ (x - centre), low), high))


def wide(number: Any) -> Decimal:
    return number if isinstance(number, Decimal) else Decimal(float(np.ravel(number)[0]))


def weighted(law: Law) -> Iterator[tuple[Any, Decimal, float]]:
    """The weights as Decimals, which do not underflow far out in a tail."""
    for x, level, step in zip(*law, strict=True):
        if level > -np.inf:
            yield x, Decimal(math.exp(level)) if level > -700 else Decimal(level).exp(), step


def expect(law: Law, f: Fn) -> Any:
    return sum(weight * wide(f(x)) for x, weight, _ in weighted(law))


def variance(law: Law, f: Fn) -> Any:
    mean = expect(law, f)
    return expect(law, lambda x: (wide(f(x)) - mean) ** 2)


def xlogx(t: Decimal) -> Decimal:
    return t * t.ln() if t else t


def entropy(law: Law, f: Fn) -> Any:
    mean = expect(law, f)
    return mean * expect(law, lambda x: xlogx(wide(f(x)) / mean))


def phi_entropy(law: Law, phi: Fn, f: Fn) -> Any:
    """E phi(f) - phi(E f)."""
    return expect(law, lambda x: phi(wide(f(x)))) - wide(phi(expect(law, f)))


def gradient(f: Fn, x: Any, step: float) -> Any:
    pairs = [(x + move, x - move) for move in step * np.eye(len(x))]
    return np.array([float(wide(f(a)) - wide(f(b))) / sum(a - b) for a, b in pairs])


def length(vector: Any, root: Any = None) -> Decimal:
    return Decimal(math.hypot(*np.ravel(vector if root is None else root @ vector)))


def energy(law: Law, f: Fn, root: Any = None, power: int = 2) -> Any:
    """E |grad f|**power, or in a metric E |root @ grad f|**power."""
    return sum(w * length(gradient(f, x, step), root) ** power for x, w, step in weighted(law))


def phi_energy(law: Law, f: Fn, phi: Fn, root: Any = None) -> Decimal:
    """E phi''(f) |grad f|**2."""
    total = Decimal(0)
    for x, weight, step in weighted(law):
        if slope := length(gradient(f, x, step), root):
            t = wide(f(x))
            h = (abs(t) or 1) / Decimal(10**5)
            bend = (wide(phi(t + h)) - 2 * wide(phi(t)) + wide(phi(t - h))) / h**2
            total += weight * bend * slope**2
    return total


def score(potential: Fn, law: Law, y: Any, u: Any, step: float) -> Fn:
    """x -> the derivative of log p_y(x) along u."""
    move = step * u / np.linalg.norm(u)

    def slope(x: Any) -> Decimal:
        rise = wide(potential(x, y + move)) - wide(potential(x, y - move))
        return rise * length(u) / wide(2 * step)

    mean = expect(law, slope)
    return lambda x: mean - slope(x)


def tv(a: Law, b: Law) -> float:
    return float(np.abs(np.exp(a[1]) - np.exp(b[1])).sum() / 2)


def kl(a: Law, b: Law) -> Any:
    return expect((a[1] - b[1], a[1], a[2]), lambda log_ratio: log_ratio)


def renyi(a: Law, b: Law, q: float) -> Any:
    if q == 1:
        return kl(a, b)
    return special.logsumexp((q * a[1] + (1 - q) * b[1])[a[1] > -np.inf]) / (q - 1)


def f_divergence(a: Law, b: Law, phi: Fn) -> Any:
    mean = expect((a[1] - b[1], b[1], b[2]), lambda log_ratio: phi(wide(log_ratio).exp()))
    return mean - wide(phi(Decimal(1)))


def fisher(a: Law, first: Fn, second: Fn) -> Any:
    """From the potentials of `a` and of the other law."""
    return energy(a, lambda x: first(x) - second(x))


def w1(a: Law, b: Law) -> float:
    """On the line, the area between the distribution functions."""
    return float(stats.wasserstein_distance(a[0][:, 0], b[0][:, 0], np.exp(a[1]), np.exp(b[1])))


def w2(a: Law, b: Law) -> float:
    """On the line, the root mean square gap between the quantile functions."""
    shares = (np.arange(10**5) + 0.5) / 10**5
    laws = [(points[:, 0], np.exp(levels)) for points, levels, _ in (a, b)]
    first, second = (np.interp(shares, np.cumsum(w) - w / 2, x) for x, w in laws)
    return float(np.sqrt(np.mean((first - second) ** 2)))


def moment_gap(a: Law, b: Law, centre: Any, spread: Any, degree: int) -> float:
    """The largest difference between two laws in E[x_i x_j**(degree - 1)], once standardised."""
    laws = [((points - centre) / spread, np.exp(levels)) for points, levels, _ in (a, b)]
    first, second = ((x.T * w) @ x ** (degree - 1) for x, w in laws)
    return float(np.abs(first - second).max())


def violated(pairs: Sequence[Any], factor: float = 1, floor: float = 0) -> bool:
    """Whether left > factor * right, by more than three times the gap between the two rules."""
    sides = [(wide(left), wide(factor) * wide(right)) for left, right in pairs]
    gaps = [1 if a == np.inf != b else (a - b) / (abs(a) + abs(b) + wide(floor)) for a, b in sides]
    coarse, fine = map(float, gaps)
    return fine > 3 * abs(fine - coarse) + 1e-9
