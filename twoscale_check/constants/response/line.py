"""Kernels on the line, where the criteria are norms of one velocity field.

As y moves, the mass at x moves with velocity v = -∂_y F_y(x) / p_y(x), and E[s f] = E[v f'].
So Exc is the L² norm of v, its L¹ form the supremum, and the speed in W1 the L¹ norm.
"""

import math
from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np
from numpy.polynomial import legendre

from ...arguments import EPSILON, Array
from ...errors import Inconclusive
from ...kernels.kernel import Kernel, per_point
from ...kernels.proximal import ProximalSampler
from ...measures.transport import w1
from ...quadrature.estimate import Estimate
from ..evidence import line_of
from ..scan.search import guided
from ..scan.table import SCANT, Sweep, pointwise
from ..scan.trend import still_to_gain
from ..witness import Piecewise
from .base import Norms, Reading, Response, Trial, top_singular, unit_vectors
from .probes import Ramp
from .shapes import rounding_of
from .sides import Score, slope_at
from .support import refuse_moving_support
from .tilts import Tail, Tilt, best_tilt, mgf_reading, mgf_trials, tails

DEPTH = 64.0
TRUSTED = 44.0
"""The velocity is right where the tail beyond has probability above exp(-TRUSTED)."""
RAMP = 1e-4
"""The width of a ramp that stands in for a step, in local length scales."""
_FINE = np.linspace(-1, 1, 513)


class Slice:
    """P_y on a grid, with its score and velocity for each Euclidean direction of y."""

    def __init__(self, kernel: Kernel, norms: Norms, y: Array) -> None:
        self.law, self.slope, self.norms = kernel.at(y), slope_at(kernel, y), norms
        self.line = line = line_of(self.law)
        self.rounding = rounding_of(line)
        first, last = line.basin
        if np.count_nonzero(line.depth < DEPTH) > np.count_nonzero(
            line.depth[first : last + 1] < DEPTH
        ):
            raise Inconclusive("a gap too deep for floats separates the modes of the law")
        mix = np.sqrt(np.arange(1, len(y) + 1))
        self.grid = grid = line.grid(DEPTH, lambda x: self._slope(x)[0] @ mix)
        slope, error = (a.T.reshape(-1, *grid.x.shape) for a in self._slope(grid.points))
        if not np.isfinite(slope + error)[:, grid.mass > 1e-20].all():
            raise Inconclusive("the potential's gradient in y is not finite where there is mass")
        slope, error = np.nan_to_num([slope, error], posinf=0.0, neginf=0.0)
        self.offset = np.array([grid.mean(row) for row in slope])
        centred = self.offset[:, None, None] - slope
        noise = (grid.errors[:, None] + self.rounding) * np.abs(centred)
        noise += error + 4 * EPSILON * np.abs(slope)
        self.score = np.tensordot(norms.y_basis.T, centred, 1)
        self.noise = np.linalg.norm(np.tensordot(np.abs(norms.y_basis.T), noise, 1), axis=0)
        self.weights = grid.mass.ravel()
        tail = np.minimum(self.weights.cumsum(), self.weights[::-1].cumsum()[::-1])
        self.depth = -np.log(tail)
        self.rounding += self._stub_error()

    def _stub_error(self) -> float:
        """The share of the score's variance that a flat panel beside a pole may misplace.

        The true mass there lies about 1 / (1 + power) e-folds nearer the pole.
        """
        grid, size, error = self.grid, np.linalg.norm(self.score, axis=0), 0.0
        for (stub, beside), end in zip(((0, 1), (-1, -2)), self.line.ends, strict=True):
            if end.kind == "singular" and end.power < 0:
                change = np.ptp(self.score[:, beside], axis=1).sum() / (1 + end.power)
                error += grid.panel_mass[stub] * change * (size[beside].max() + change)
        return float(error and 2 * error / grid.mean(size**2))

    def _slope(self, x: Array) -> tuple[Array, Array]:
        slope, error = self.slope(x)
        return slope, error + np.zeros_like(slope)

    @cached_property
    def velocity(self) -> Array:
        return np.array([self.grid.flux(row) * self.norms.x_root[0, 0] for row in self.score])

    @cached_property
    def velocity_noise(self) -> Array:
        """The velocity of a score that is all noise, with the signs that do most harm."""
        grid = self.grid
        load = grid.mass * (self.noise + grid.mean(self.noise))
        return np.asarray(np.abs(grid.pull_back(load)) / grid.mass * self.norms.x_root[0, 0])

    @cached_property
    def tails(self) -> list[Tail]:
        strides = np.array([[self.line.scale], [-self.line.scale]])
        centre = np.array([self.line.centre])
        error = self.grid.mean(self.noise) * np.abs(self.norms.y_root).max()
        return tails(self.along(self.offset), centre, strides, error)

    @cached_property
    def tilt(self) -> Tilt:
        return best_tilt(self.score.reshape(len(self.score), -1).T, self.weights)

    def along(self, u: Array) -> Score:
        return Score(self.law, self.slope, self.norms, u, self.offset)

    def reading(self, size: float, error: float, direction: Array) -> Reading:
        error = 0.0 if size == math.inf else error + self.rounding * size
        return Reading(Estimate(size, error, self.grid.doubt), self.norms.y_basis @ direction)

    def mean_square(self, field: Array, noise: Array) -> Reading:
        """The largest L² norm over directions, continued into tails too heavy for the grid."""
        root = np.sqrt(self.weights)[:, None]
        rows = root * field.reshape(len(field), -1).T
        size, direction = top_singular(rows)
        error, missing = float(top_singular(root * noise.reshape(-1, 1))[0]), 0.0
        if size > 100 * error:
            missing = self._missing_share((rows @ direction / size) ** 2)
        norm = float(size)
        return self.reading(norm * math.sqrt(1 + missing), error + norm * missing, direction)

    def _missing_share(self, shares: Array) -> float:
        """What a sum that is still gaining deep in a power-law tail has yet to gain."""
        if shares[self.depth > TRUSTED / 2].sum() < 1e-5:
            return 0.0
        if not any(tail.is_heavy for tail in self.tails):
            return 0.0
        order = np.argsort(self.depth)[: np.count_nonzero(self.depth < 0.7 * TRUSTED)]
        sums = shares[order].cumsum()
        return max(sums[-1] + still_to_gain(self.depth[order], sums, 0 * sums, stride=1.4) - 1, 0.0)

    def speed(self) -> Reading:
        flows = self.velocity * self.grid.mass
        axes = top_singular((flows / np.sqrt(self.grid.mass)).reshape(len(flows), -1).T)[1]
        axes = np.vstack([axes, np.eye(len(flows))])
        for _ in range(0 if len(flows) == 1 else 20):
            axes = unit_vectors(
                np.tensordot(np.sign(np.tensordot(axes, flows, 1)), flows, ([1, 2], [1, 2]))
            )
        direction = axes[np.abs(np.tensordot(axes, flows, 1)).sum(axis=(1, 2)).argmax()]
        flow = np.tensordot(direction, flows, 1)
        # |v| has a kink where v changes sign, so those panels are summed on a fine mesh.
        crossing = (flow.min(axis=1) < 0) & (flow.max(axis=1) > 0)
        series = (flow[crossing] / self.grid.rule.weights) @ self.grid.rule.series
        pieces = np.abs(np.diff(legendre.legval(_FINE, legendre.legint(series.T)))).sum() / 2
        error = self.grid.mean(self.velocity_noise) + 1e-5 * pieces
        size = np.abs(flow[~crossing]).sum() + pieces
        missing = self._missing_share(np.abs(flow).ravel() / size) if size > 100 * error else 0.0
        return self.reading(size * (1 + missing), error + size * missing, direction)

    @cached_property
    def fastest(self) -> tuple[float, float, Array, float]:
        """Where the velocity is greatest: x, the error, the velocity, and the width of a ramp."""
        speeds, noise = np.hypot.reduce(np.abs(self.velocity), axis=0), self.velocity_noise
        sure = np.where(self.depth.reshape(speeds.shape) < TRUSTED, speeds - noise, -math.inf)
        tied = sure >= sure.max() - 1e-8 * abs(sure.max())
        panel, node = np.unravel_index(
            np.where(tied, self.grid.log_density, -math.inf).argmax(), sure.shape
        )
        # Between nodes the velocity is the ratio of two polynomials, the flow and the density.
        density = np.exp(self.grid.log_density[panel] - self.grid.log_density[panel].max())
        rows = np.vstack([self.velocity[:, panel] * density, density]) @ self.grid.rule.series
        nodes = self.grid.rule.nodes
        before, after = nodes.take([node - 1, node + 1], mode="clip")
        t = np.linspace(before, after, 201)[1:-1]
        *flows, density = legendre.legval(2 * t - 1, rows.T)
        velocities = np.array(flows) / density
        best = np.hypot.reduce(np.abs(velocities), axis=0).argmax()
        width = self.grid.widths[panel, 0]
        x = self.grid.edges[panel] + t[best] * width
        return x, noise[panel, node], velocities[:, best], RAMP * min(width, self.line.scale)

    def greatest_speed(self) -> Reading:
        _, error, velocity, _ = self.fastest
        size = float(np.linalg.norm(velocity))
        options = [(size, error + 1e-7 * size, unit_vectors(velocity))]
        for tail in self.tails:
            limit, slack = np.multiply(tail.speed_limit(self.law), self.norms.x_root[0, 0])
            options.append((limit, slack, unit_vectors(tail.score[-1])))
        return self.reading(*max(options, key=lambda option: option[0] - 2 * option[1]))

    def mgf(self) -> Reading:
        error = math.sqrt(self.grid.mean(self.noise**2)) + 1e-6 * self.tilt.ratio
        return self.reading(*mgf_reading(self.tilt, error, self.tails))


class LineResponse(Response):
    @cached_property
    def _slices(self) -> Callable[[Array], Slice]:
        return per_point(self._new_slice, 512)

    def _new_slice(self, y: Array) -> Slice:
        refuse_moving_support(self.kernel, self.terrain.centres[0], y)
        return Slice(self.kernel, self.norms, y)

    def read(self, kind: str, y: Array) -> Reading:
        with np.errstate(all="ignore"):
            law = self._slices(y)
            if kind == "exc":
                return law.mean_square(law.velocity, law.velocity_noise)
            if kind == "var":
                return law.mean_square(law.score, law.noise)
            return {"exc_l1": law.greatest_speed, "mgf": law.mgf, "speed": law.speed}[kind]()

    def trials(self, kind: str, y: Array) -> Iterator[Trial]:
        law, u = self._slices(y), self.read(kind, y).direction
        along = law.along
        if kind == "var":
            yield Trial(u, along(u).variance)
        elif kind == "exc":
            slopes = np.tensordot(self.norms.y_root @ u, law.velocity, 1)
            slopes = slopes / np.abs(slopes).max() if slopes.any() else slopes + 1
            f = Piecewise(law.grid.edges, law.grid.antiderivative(slopes), slopes)
            yield Trial(f, partial(along(u).exchange, f, 2))
        elif kind == "exc_l1":
            for x, width, direction in self._steps(law):
                outward = math.copysign(max(width, 1e3 * math.ulp(x)), x - law.line.centre)
                ramp = Ramp(x - outward / 2, x + outward / 2)
                yield Trial(ramp, partial(along(self.norms.y_basis @ direction).exchange, ramp, 1))
        else:
            yield from mgf_trials(along(u), law.tilt, law.tails)

    def _steps(self, law: Slice) -> Iterator[tuple[float, float, Array]]:
        """Places for a ramp, with its width and the direction of y: the bulk, then each tail."""
        x, _, velocity, width = law.fastest
        yield x, width, unit_vectors(velocity)
        limits = [tail.speed_limit(law.law)[0] for tail in law.tails]
        if any(limits):
            tail = law.tails[np.argmax(limits)]
            lengths = tail.lengths(law.law)
            yield from zip(tail.x[:, 0], lengths / 8, unit_vectors(tail.score), strict=True)

    def distance(self, first: Array, second: Array) -> Estimate:
        return w1(self.kernel.at(first), self.kernel.at(second)) * float(self.norms.x_root[0, 0])


class GuidedSampler(LineResponse):
    """The proximal sampler, whose lattice form finds the worst y at a fraction of the cost."""

    kernel: ProximalSampler

    @cached_property
    def _lattice(self) -> LineResponse:
        assert self.kernel.lattice is not None
        return LineResponse(self.kernel.lattice, self.norms, self.terrain)

    def search(self, kind: str) -> Sweep:
        objective = pointwise(lambda y: self.read(kind, y).size, SCANT, self.tolerance)
        return guided([self._lattice.search(kind)], objective, self.terrain, climb=False)
