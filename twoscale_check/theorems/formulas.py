"""The paper's constants. Each takes floats or Estimates, and carries an Estimate's error."""

from typing import Any

from ..arguments import checked_count
from ..quadrature.estimate import Estimate

Number = Any
"""A float or an Estimate."""


def xi(alpha: Number, beta: Number, exc: Number) -> Number:
    """ξ = β + αL̄², the constant of the mixture in Theorem 3.2.

    `alpha` is the constant of the mixing measure, `beta` that of the kernel, and `exc` is L̄.
    """
    _require_non_negative(alpha=alpha, beta=beta, exc=exc)
    return beta + alpha * exc**2


def zeta(alpha: Number, beta: Number, exc: Number) -> Number:
    """ζ, the constant of the joint law in Theorem 3.1: the top eigenvalue of [[ξ, αL̄], [αL̄, α]]."""
    mixture = xi(alpha, beta, exc)
    return (mixture + alpha + ((mixture - alpha) ** 2 + (2 * alpha * exc) ** 2) ** 0.5) / 2


def alpha_j(alpha_0: Number, beta: Number, exc: Number, steps: int) -> Number:
    """α_J = β(1 + L̄² + … + L̄^(2J-2)) + α₀L̄^(2J), the constant of the law after J `steps`."""
    _require_non_negative(alpha_0=alpha_0, beta=beta, exc=exc)
    power, total, _, _ = _geometric(exc**2, checked_count(steps, "steps", least=0))
    return beta * total + alpha_0 * power


def q_star(
    alpha_0: Number, beta: Number, exc: Number, thinning: int, burn_in: int, samples: int
) -> Number:
    """Q* = α_J s_N² + β_K (s_1² + … + s_(N-1)²), which replaces the Q of Lemma 4.3.

    Here K is `thinning`, J is `burn_in`, N is `samples`, s_n = 1 + L̄^K + … + L̄^((n-1)K), and β_K
    is α_K with α₀ = 0. The sum of a 1-Lipschitz function over the samples of one chain is
    sub-Gaussian with variance proxy Q*.
    """
    first = alpha_j(alpha_0, beta, exc, checked_count(burn_in, "burn_in", least=0))
    later = alpha_j(0.0, beta, exc, checked_count(thinning, "thinning"))
    _, last, _, squares = _geometric(exc**thinning, checked_count(samples, "samples"))
    return first * last**2 + later * squares


def mean_decay(exc: Number, thinning: int, burn_in: int, samples: int) -> Number:
    """The mean of L̄^(J + (i-1)K) over i = 1, …, N, as in Lemma 4.1."""
    return exc**burn_in * _geometric(exc**thinning, samples)[1] / samples


def _geometric(r: Number, n: int) -> tuple[Number, Number, Number, Number]:
    """rⁿ, s_n = 1 + r + … + rⁿ⁻¹, and the sums of s_i and of s_i² over i < n.

    The closed forms cancel near r = 1. Doubling takes log n steps and adds only positive terms.
    """
    if n == 0:
        return 1.0, 0.0, 0.0, 0.0
    half = n // 2
    power, s, sums, squares = _geometric(r, half)
    # The second half of the terms is s_(half + i) = s + power * s_i.
    squares = squares * (1 + power * power) + half * s * s + 2 * s * power * sums
    sums = sums * (1 + power) + half * s
    power, s = power * power, s * (1 + power)
    if n % 2:
        return power * r, s + power, sums + s, squares + s * s
    return power, s, sums, squares


def _require_non_negative(**constants: Number) -> None:
    for name, constant in constants.items():
        if not (constant.value if isinstance(constant, Estimate) else constant) >= 0:
            raise ValueError(f"{name} must be zero or positive, not {constant!r}")
