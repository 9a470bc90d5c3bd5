"""Measures, kernels and test functions as code, and the rules on which a script sums them."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...arguments import MAX_DENSITY_DIM, Array
from ...constants.evidence import line_of
from ...functions.base import Function
from ...functions.phi import Phi
from ...functions.user import as_function
from ...kernels.composed import ComposedKernel
from ...kernels.gaussian import GaussianKernel
from ...kernels.joint import Joint
from ...kernels.kernel import Kernel
from ...kernels.laws import Mixture
from ...kernels.metropolis import MetropolisKernel
from ...kernels.step import StepKernel
from ...measures.convolution import Convolution
from ...measures.gaussian import Gaussian
from ...measures.measure import Measure
from ...measures.pushforward import Pushforward
from ...quadrature.line import Line
from ..readable import nodes_of
from .program import Program, Unwritable, literal

ORDERS = {1: (12, 18), 2: (5, 8), 3: (3, 4)}
"""Nodes per panel of the coarse and the fine rule, by dimension."""
SCATTERED_ORDERS = (11, 13)
MAX_EDGES = 1500
EDGE_DIGITS = 1
"""Beyond the first digit of the width of a panel."""
LEVELS = np.array([1e-10, 1e-5, 5e-3, 0.1, 0.3, 0.5, 0.7, 0.9, 1 - 5e-3, 1 - 1e-5, 1 - 1e-10])


class LawProgram(Program):
    """All densities of one dimension share one rule, so that they can be compared pointwise.

    On the line it follows each density down to exp(-depth) of its peak. If `direction` is set,
    nothing but direction · x matters, and a Gaussian is summed along that line alone.
    """

    def __init__(self, depth: float, direction: Array | None = None) -> None:
        super().__init__()
        self._depth, self._direction = depth, direction
        self._edges: list[Any] = []
        self._spatial: list[Measure] = []
        self._summed_dim = 1
        self._potentials: dict[str, str] = {}
        self.own_box = ""
        """Code for a rule in two or three dimensions, if a witness brings one that suits it."""
        self._names |= {"line", "space"}

    @property
    def orders(self) -> tuple[int, int]:
        return ORDERS.get(self._summed_dim, SCATTERED_ORDERS)

    def resolve(self, breaks: Iterable[float]) -> None:
        self._edges.append(list(breaks))

    def measure(self, wish: str, measure: Measure, path: str | None = None) -> str:
        if isinstance(measure, Joint | Mixture) and measure.kernel.dim == measure.mixing.dim == 1:
            mixing = self.measure(f"{wish}_mixing", measure.mixing, path and f"{path}.mixing")
            near = [measure.kernel.mixture(measure.mixing)]
            kernel = self.kernel("kernel", measure.kernel, near, path and f"{path}.kernel")
            combine = "joint" if isinstance(measure, Joint) else "mixture"
            self._summed_dim = max(self._summed_dim, 2)
            return self.step(wish, f"{combine}({kernel}, {mixing})")
        if isinstance(measure, Convolution) and measure.dim == 1:
            return self._convolution(wish, measure, path)
        if isinstance(measure, Gaussian) and measure.dim > 1 and self._direction is not None:
            mean = self.define("MEAN", literal(measure.mean))
            return self.step(wish, self._normal(mean, measure.cholesky))
        if isinstance(measure, Pushforward):
            move = self.function("move", measure.transform, path and f"{path}.transform", "z")
            return self.step(wish, self._pushed(move, np.eye(measure.noise_dim), measure))
        potential = self.function(
            f"{wish}_potential", measure.potential, path and f"{path}.potential"
        )
        name = self.step(wish, self._density(potential, measure.support, [measure]))
        self._potentials[name] = potential
        return name

    def potential(self, law: str) -> str:
        """Of a law that `measure` has written."""
        if law not in self._potentials:
            raise Unwritable("a density has no short formula")
        return self._potentials[law]

    def _convolution(self, wish: str, measure: Convolution, path: str | None) -> str:
        first, second = (path and f"{path}.parts[{index}]" for index in range(2))
        start, noise = self.measure(f"{wish}_start", measure.parts[0], first), measure.parts[1]
        potential = self.function("V", noise.potential, second and f"{second}.potential")
        moved = f"lambda x: {_bounded(potential, noise.support)}(x - y)"
        shifted = self._density(moved, measure.support, [measure])
        self._summed_dim = max(self._summed_dim, 2)
        return self.step(wish, f"mixture(lambda y: {shifted}, {start})")

    def kernel(self, wish: str, kernel: Kernel, near: list[Measure], path: str | None) -> str:
        """A function from y to a law. `near` shows where the laws that will be needed lie."""
        if isinstance(kernel, ComposedKernel) and kernel.dim == kernel.first.dim == 1:
            # The first half's law lies near the second's for any sampler that this suits.
            first = self.kernel("first", kernel.first, near, path and f"{path}.first")
            second = self.kernel("second", kernel.second, near, path and f"{path}.second")
            law = f"mixture({second}, {first}(y))"
        elif isinstance(kernel, MetropolisKernel):
            proposal = self.kernel("proposal", kernel.proposal, near, path and f"{path}.proposal")
            law = f"metropolis(lambda x: {self._log_chance(kernel, path)}, {proposal}(y), y)"
        elif isinstance(kernel, StepKernel):
            step = self.function("step", kernel.step, path and f"{path}.step", "yz")
            law = self._pushed(f"lambda z: {step}(y, z)", np.eye(kernel.noise_dim), near[0])
        elif isinstance(kernel, GaussianKernel) and is_translation(kernel) and kernel.dim > 1:
            mean = self.function("mean", kernel.mean, path and f"{path}.mean", "y")
            law = self._normal(f"{mean}(y)", np.linalg.cholesky(np.asarray(kernel.cov)))
        else:
            potential = self.function("G", kernel.potential, path and f"{path}.potential")
            law = self._density(f"lambda x: {potential}(x, y)", kernel.support, near)
        return self.step(wish, f"lambda y: {law}")

    def _log_chance(self, kernel: MetropolisKernel, path: str | None) -> str:
        """Of accepting the move from y to x."""
        if kernel.acceptance:
            rule = self.function("acceptance", kernel.acceptance, path and f"{path}.acceptance")
            return f"np.log({rule}(x, y))"
        if not isinstance(kernel.proposal, GaussianKernel):
            raise Unwritable("the proposal's normalising constant has no formula")
        proposal, target = kernel.proposal, kernel.target
        g = self.function("Q", proposal.potential, path and f"{path}.proposal.potential")
        v = self.function("V", target.potential, path and f"{path}.target.potential")
        v = _bounded(v, target.support)
        return f"{v}(y) - {v}(x) + {g}(x, y) - {g}(y, x)"

    def phi(self, phi: Phi) -> str:
        if phi.power == 1:
            return "xlogx"
        if phi.power:
            return self.define("phi", f"lambda t: t ** Decimal({phi.power!r})")
        plain = self.function("plain_phi", as_function(lambda t: phi(t[0]), 1), points="t")
        return self.define("phi", f"lambda t: {plain}([float(t)])")

    def _density(self, potential: str, support: Array, near: list[Measure]) -> str:
        potential = _bounded(potential, support)
        if len(support) == 1:
            self._edges += [panel_edges(measure, self._depth) for measure in near]
            return f"density({potential}, line)"
        if len(support) > MAX_DENSITY_DIM or any(m.dim != len(support) for m in self._spatial):
            raise Unwritable("plain quadrature does not reach these dimensions")
        self._spatial += near
        self._summed_dim = max(self._summed_dim, len(support))
        return f"density({potential}, space)"

    def _normal(self, mean: str, root: Array) -> str:
        factor = self.define("CHOLESKY", literal(root))
        directions = np.eye(len(root))
        if self._direction is not None:
            along = root.T @ self._direction
            directions = along[:, None] / np.linalg.norm(along)
        step = 1e-5 * np.diag(root).min()
        return f"pushed(lambda z: {mean} + {factor} @ z, {self._noise(directions)}, {step:.1g})"

    def _pushed(self, move: str, directions: Array, law: Measure) -> str:
        points, weights = nodes_of(law)
        spread = np.sqrt(weights @ (points - weights @ points) ** 2).max()
        return f"pushed({move}, {self._noise(directions)}, {1e-5 * spread:.1g})"

    def _noise(self, directions: Array) -> str:
        self._summed_dim = max(self._summed_dim, directions.shape[1])
        return self.step("normal", f"noise({self.define('NOISE', literal(directions))}, order)")

    def body(self, *results: str) -> str:
        if edges := [edge for group in self._edges for edge in group if np.isfinite(edge)]:
            if len(set(edges)) > MAX_EDGES:
                raise Unwritable(f"plain quadrature would need more than {MAX_EDGES} panels")
            name = self.define("EDGES", literal(np.unique(edges)))
            self.steps.insert(0, f"line = panels({name}, order)")
        if self._spatial:
            self.steps.insert(0, f"space = {self._space()}")
        return super().body(*results)

    def _space(self) -> str:
        if self.own_box:
            return self.own_box
        if self._summed_dim in ORDERS:
            edges, axes = _quantile_box(self._spatial)
            listed = self.define("BOX", f"[{', '.join(map(literal, edges))}]")
            return f"box({listed}, {self.define('AXES', literal(axes))}, order)"
        points, weights = _pooled(self._spatial)
        centre = self.define("CENTRE", literal(weights @ points))
        cov = self.define("COV", literal(np.cov(points.T, aweights=weights)))
        return f"scattered({centre}, {cov}, order)"


def _bounded(potential: str, support: Array) -> str:
    if not np.isfinite(support).any():
        return potential
    return f"within({potential}, {', '.join(literal(ends.squeeze()) for ends in support.T)})"


def proposal_of(kernel: Kernel) -> Kernel:
    """A kernel with a density, whose laws lie where this one's do."""
    return kernel.proposal if isinstance(kernel, MetropolisKernel) else kernel


def is_translation(kernel: Kernel) -> bool:
    return isinstance(kernel, GaussianKernel) and not isinstance(kernel.cov, Function)


def panel_edges(measure: Measure, depth: float) -> Array:
    """Where the solver found the mass to lie, including any wells behind a high barrier."""
    line = line_of(measure)
    edges = line.grid(depth).edges
    far = (line.depth < depth) & ((line.x < edges[0]) | (line.x > edges[-1]))
    return rounded(np.concatenate([edges, line.x[far][::4]]), line)


def rounded(edges: Array, line: Line) -> Array:
    """Edges in few digits, each moved by a small part of its panel. Kinks and ends stay put."""
    edges = np.unique(edges)
    gaps = np.diff(edges, prepend=-np.inf, append=np.inf)
    digits = EDGE_DIGITS - np.floor(np.log10(np.minimum(gaps[:-1], gaps[1:])))
    short = [round(edge, int(n)) for edge, n in zip(edges.tolist(), digits, strict=True)]
    return np.where(np.isin(edges, [*line.marks, *(end.at for end in line.ends)]), edges, short)


def _pooled(measures: list[Measure]) -> tuple[Array, Array]:
    points, weights = map(np.concatenate, zip(*map(nodes_of, measures), strict=True))
    return points, weights / weights.sum()


def _quantile_box(measures: list[Measure]) -> tuple[list[Array], Array]:
    """Edges along principal axes, or along the coordinates if the support has walls."""
    points, weights = _pooled(measures)
    walls = measures[0].support
    axes = np.eye(len(walls))
    if not np.isfinite(walls).any():
        axes = np.linalg.eigh(np.cov(points.T, aweights=weights))[1]
    edges = np.quantile(points @ axes, LEVELS, 0, method="inverted_cdf", weights=weights).T
    ends, reach = edges[:, [0, -1]], np.ptp(edges, axis=1, keepdims=True)
    edges[:, [0, -1]] = np.where(np.abs(ends - walls) < reach, walls, ends)
    return [np.unique(along) for along in edges], axes
