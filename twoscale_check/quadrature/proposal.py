"""A mixture to draw from, and its fit to a density that is known up to a constant."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ..arguments import Array
from ..evaluation import check_time
from .descent import Energy, Peaks
from .frame import Rule
from .peaks import MAX_PEAKS

_BITS = 30
_SLOTS = 32
"""Each part of a mixture gets a whole number of slots, so its points are a run of the sequence."""
_FIT_POINTS = 2**13
_MAX_PARTS = 12
_GOOD_FIT = 0.8
"""The share of effective points at which a fit gets no more parts."""


@lru_cache(maxsize=16)
def _sobol(dim: int, count: int) -> Array:
    from scipy.stats import qmc

    points = qmc.Sobol(dim, bits=_BITS, rng=0).random_base2(math.ceil(math.log2(count)))
    return np.asarray(points[:count] * 2**_BITS, dtype=np.uint32)


def uniform_points(dim: int, count: int, random: np.random.Generator) -> Array:
    """Scrambled Sobol' points under a fresh digital shift, so each one is uniform."""
    shift = random.integers(2**_BITS, size=dim, dtype=np.uint32)
    return np.asarray(((_sobol(dim, count) ^ shift) + 0.5) / 2**_BITS)


def normal_points(dim: int, count: int, random: np.random.Generator) -> Array:
    from scipy.special import ndtri

    return np.asarray(ndtri(uniform_points(dim, count, random)))


@dataclass(frozen=True, eq=False)
class Proposal:
    """Parts mean + root @ z: z is normal, or Student's t with 2 degrees of freedom if `heavy`."""

    shares: Array
    means: Array
    roots: Array
    heavy: Array

    @staticmethod
    def normal(shares: Array, means: Array, roots: Array) -> "Proposal":
        return Proposal(shares / shares.sum(), means, roots, np.zeros(len(shares), dtype=bool))

    @staticmethod
    def standard(dim: int) -> "Proposal":
        return Proposal.normal(np.ones(1), np.zeros((1, dim)), np.eye(dim)[None])

    def joined(self, other: "Proposal", share: float) -> "Proposal":
        return Proposal(
            np.concatenate([(1 - share) * self.shares, share * other.shares]),
            np.concatenate([self.means, other.means]),
            np.concatenate([self.roots, other.roots]),
            np.concatenate([self.heavy, other.heavy]),
        )

    def normal_parts(self) -> "Proposal":
        return Proposal.normal(
            *(part[~self.heavy] for part in (self.shares, self.means, self.roots))
        )

    def _overall(self) -> tuple[Array, Array]:
        mean, cov = Rule(self.means, self.shares).moments()
        return mean, square_root(cov + np.einsum("k,kij,klj->il", self.shares, *[self.roots] * 2))

    def guarded(self, share: float) -> "Proposal":
        """With one wide, heavy-tailed part, which keeps the weights bounded."""
        mean, root = self._overall()
        return self.joined(Proposal(np.ones(1), mean[None], root[None], np.ones(1, bool)), share)

    def turned(self, first: Array | None = None) -> "Proposal":
        """The same law, drawn most evenly along `first` and where the parts differ."""
        mean, root = self._overall()
        whitener, unit = np.linalg.inv(root), np.eye(len(mean))
        offsets, roots = (self.means - mean) @ whitener.T, whitener @ self.roots
        excess = roots @ roots.transpose(0, 2, 1) - unit
        spread = (offsets.T * self.shares) @ offsets + np.tensordot(self.shares, excess @ excess, 1)
        sizes, axes = np.linalg.eigh(spread)
        differing = whitener.T @ axes[:, sizes > sizes[-1] / 4][:, ::-1]
        covectors = np.hstack([differing if first is None else first, unit])
        turns = np.linalg.qr(self.roots.transpose(0, 2, 1) @ covectors)[0]
        return replace(self, roots=self.roots @ turns)

    def draw(self, count: int, random: np.random.Generator) -> tuple[Array, Array]:
        """About `count` points, and the logarithms of their weights for Lebesgue measure."""
        dim, parts = self.means.shape[1], []
        counts = self._counts(count)
        for size, mean, root, heavy in zip(counts, self.means, self.roots, self.heavy, strict=True):
            z = normal_points(dim + heavy, size, random)
            if heavy:
                from scipy.special import log_ndtr

                z = z[:, :-1] / np.sqrt(-log_ndtr(z[:, -1:]))
            parts.append(z @ root.T + mean)
        points = np.concatenate(parts)
        return points, -self.log_rate(points, count)

    def _counts(self, count: int) -> Array:
        slots = np.maximum(np.round(self.shares * _SLOTS), 1).astype(int)
        return np.asarray(slots * (count // _SLOTS))

    def log_rate(self, points: Array, count: int) -> Array:
        """The logarithm of the expected number of draws per unit volume."""
        return log_sum(self.log_parts(points) + np.log(self._counts(count))[:, None])

    @cached_property
    def _whiteners(self) -> tuple[Array, Array]:
        return np.linalg.inv(self.roots), np.linalg.slogdet(self.roots)[1]

    def log_parts(self, points: Array) -> Array:
        """The log density of each part, of shape (parts, n)."""
        dim, logs = points.shape[1], []
        for mean, heavy, whitener, log_volume in zip(
            self.means, self.heavy, *self._whiteners, strict=True
        ):
            z = (points - mean) @ whitener.T
            half = np.einsum("ij,ij->i", z, z) / 2
            shape = math.lgamma(1 + dim / 2) - (1 + dim / 2) * np.log1p(half) if heavy else -half
            logs.append(shape - log_volume - dim / 2 * math.log(2 * math.pi))
        return np.array(logs)


def log_sum(logs: Array) -> Array:
    top = logs.max(axis=0)
    return np.asarray(top + np.log(np.exp(logs - top).sum(axis=0)))


def square_root(cov: Array) -> Array:
    return np.linalg.cholesky(cov + 1e-14 * np.diag(np.diag(cov)))


def efficiency(weights: Array) -> float:
    """The effective share of the points."""
    return float(weights.sum() ** 2 / (weights @ weights) / len(weights))


def laplace(peaks: Peaks) -> Proposal:
    if len(peaks.points) >= MAX_PEAKS:
        peaks = peaks.take(slice(_MAX_PARTS))  # The list is incomplete, so the parts must merge.
    shares = np.exp(peaks.log_masses - peaks.log_masses.max())
    return Proposal.normal(np.maximum(shares, 0.02), peaks.points, peaks.shapes)


def fitted(
    energy: Energy,
    start: Proposal,
    random: np.random.Generator,
    rounds: int = 30,
) -> Proposal:
    """Population Monte Carlo: draw, weigh, refit, and split a part when that stops helping."""
    best, current, record, previous, idle = start, start, 0.0, 0.0, 0
    for _ in range(rounds):
        check_time()
        points, log_weights = current.guarded(0.1).draw(_FIT_POINTS, random)
        logs = log_weights - energy(points)
        finite = np.isfinite(logs)
        if finite.sum() < 10 * points.shape[1]:
            current = Proposal.normal(current.shares, current.means, current.roots / 2)
            continue
        points, logs = points[finite], logs[finite] - logs[finite].max()
        quality = efficiency(np.exp(logs)) * finite.mean()
        idle = 0 if quality > 1.03 * record or quality < 0.02 else idle + 1
        if quality > record:
            best, record = current, quality
        if idle >= (1 if record > _GOOD_FIT else 5):
            break
        rule = Rule(points, _tempered(logs))
        if 0.02 < quality < min(_GOOD_FIT, 1.2 * previous) and len(current.shares) < _MAX_PARTS:
            current = _split(current, rule)
        for _ in range(3):
            current = _refitted(current, rule)
        previous = quality
    return best


def _tempered(logs: Array) -> Array:
    """Weights raised to the largest power that leaves enough effective points to fit on."""
    while efficiency(weights := np.exp(logs)) < 0.05:
        logs = logs * 0.8
    return np.asarray(weights / weights.sum())


def _memberships(proposal: Proposal, rule: Rule) -> Array:
    logs = proposal.log_parts(rule.points) + np.log(proposal.shares)[:, None]
    return np.asarray(np.exp(logs - log_sum(logs)) * rule.weights)


def _refitted(proposal: Proposal, rule: Rule) -> Proposal:
    """One step of expectation-maximisation. A part with few points stays near what it was."""
    dim, members = rule.points.shape[1], _memberships(proposal, rule) + 1e-100
    means, roots = [], []
    for weights, mean, root in zip(members, proposal.means, proposal.roots, strict=True):
        points = efficiency(weights) * len(weights)
        trust = points / (points + 3 * dim) if weights.sum() > 1e-50 else 0.0
        new_mean, cov = Rule(rule.points, weights / weights.sum()).moments()
        means.append(mean + trust * (new_mean - mean))
        roots.append(square_root(trust * cov + (1 - trust) * root @ root.T))
    return Proposal.normal(np.maximum(members.sum(axis=1), 0.01), np.array(means), np.array(roots))


def _split(proposal: Proposal, rule: Rule) -> Proposal:
    """Halve the part with the least even weights, along its least Gaussian direction."""
    members = _memberships(proposal, rule)
    worst = int(np.argmax(members @ rule.weights))
    mean, root = proposal.means[worst], proposal.roots[worst]
    z = np.linalg.solve(root, (rule.points - mean).T)
    strain = (z * members[worst] * rule.weights) @ z.T
    direction = np.linalg.eigh(strain)[1][:, -1]
    step = root @ direction
    shares = np.append(proposal.shares, proposal.shares[worst] / 2)
    means = np.concatenate([proposal.means, [mean + step / 2]])
    roots = np.concatenate([proposal.roots, [root]])
    shares[worst], means[worst] = shares[-1], mean - step / 2
    roots[[worst, -1]] = root - 0.15 * np.outer(step, direction)
    return Proposal.normal(shares, means, roots)
