"""Proved enclosures of integrals, within a limit on the work."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from flint import acb, arb, ctx

from ..errors import Inconclusive
from ..evaluation import check_time
from ..functions.graph import Node
from ..settings import current_settings
from .spans import INF, ZERO, Span, hull
from .tails import Tail
from .terms import Program

MAX_WORK = {"quick": 4e6, "default": 12e6, "thorough": 120e6}
"""By effort, in operations on complex balls, which take about a microsecond each."""

_PRECISION = 128
_ACCURACIES = (20, 44, 80)
"""The bits to aim for, in turn, until a proof closes."""
_SPAN_COST, _CALL_COST = 6, 4
_TAIL_STRIDE, _TAIL_TRIES = 8.0, 12
_LEAST_TOLERANCE = arb(2) ** -(2**60)
"""An integrand that is exactly zero must meet it too."""
_DIGITS = (7, 14, 28)
_NAN = acb(arb.nan())


class Certificate(NamedTuple):
    """`note` says what was proved, or why nothing was."""

    certified: bool
    note: str


class Overlap(Inconclusive):
    """The enclosures are too wide to decide, and narrower ones might."""


class Piece(NamedTuple):
    term: Node
    low: arb
    high: arb


class Integrator:
    def __init__(self) -> None:
        self.bits = _ACCURACIES[0]
        self._work_left = MAX_WORK[current_settings().effort]

    def pieces(self, pieces: Sequence[Piece]) -> list[Span]:
        """The integral over each piece, to an accuracy that is relative to them all."""
        programs = {term: Program(term) for term in {piece.term for piece in pieces}}
        tolerance = self._tolerance([(programs[term], low, high) for term, low, high in pieces])
        return [self._between(programs[term], low, high, tolerance) for term, low, high in pieces]

    def over(
        self, term: Node, low: float, high: float, hints: Iterable[float], beside: Span = ZERO
    ) -> Span:
        """The integral between two ends that may be infinite, to be added to one of size `beside`.

        `hints` only save work. Where a tail is not proved finite, neither is the enclosure.
        """
        edges = sorted({x for x in (low, *hints, high) if low <= x <= high and abs(x) < 1e300})
        edges = edges or [0.0]
        program = Program(term)
        parts = [(program, arb(a), arb(b)) for a, b in pairwise(edges)]
        tolerance = max(self._tolerance(parts), self._share_of(beside))
        total = sum((self._between(*part, tolerance) for part in parts), ZERO)
        for sign, end, edge in ((-1, low, edges[0]), (1, high, edges[-1])):
            if end != edge:
                total += self._beyond(program, sign, edge, max(tolerance, self._share_of(total)))
        return total

    def _beyond(self, program: Program, sign: int, edge: float, tolerance: arb) -> Span:
        """Integrate outward to where the rest of the tail is proved to be small."""
        edges = [edge]
        for _ in range(_TAIL_TRIES):
            tail = Tail(_TAIL_STRIDE * max(abs(edges[-1]), 1.0))
            edges.append(sign * float(tail.start))
            self._charge(10 * _SPAN_COST * len(program))
            rest = tail.integral(program.on_tail(tail, sign)[0])
            if rest.is_finite and (abs(rest.ball) <= tolerance or tolerance == 0):
                break
        if not rest.is_finite:
            (values,) = program.on_span(hull(Span.of(edge), Span.of(sign * INF)))
            return values * Span(arb(0), INF)
        for ends in pairwise(edges):
            rest += self._between(program, arb(min(ends)), arb(max(ends)), tolerance)
            tolerance = max(tolerance, self._share_of(rest))
        return rest

    def _share_of(self, size: Span) -> arb:
        return (max(size.low, -size.high, arb(0)) * arb(2) ** -self.bits).mid()

    def _tolerance(self, parts: Sequence[tuple[Program, arb, arb]]) -> arb:
        size = arb(0)
        for program, low, high in parts:
            (value,) = program.on_disc(acb((low * 5 + high * 4) / 9))
            size += 0 if value is None else abs(value.real.mid()) * (high - low)
        return (size * arb(2) ** -self.bits / max(len(parts), 1)).mid()

    def _between(self, program: Program, low: arb, high: arb, tolerance: arb) -> Span:
        failures: list[BaseException] = []

        def integrand(z: acb, analytic: bool) -> acb:
            try:
                if failures:
                    return acb(0)
                self._charge(len(program) + _CALL_COST)
                (value,) = program.on_disc(z)
                if value is None and not analytic and z.imag.is_zero():
                    self._charge(_SPAN_COST * len(program))
                    return acb(program.on_span(Span.of(z.real))[0].ball)
                return _NAN if value is None else value
            except BaseException as error:  # It cannot pass through C, so it is raised below.
                failures.append(error)
                return acb(0)

        check_time()
        accuracy, tolerance = arb(2) ** -self.bits, max(tolerance, _LEAST_TOLERANCE)
        result = acb.integral(
            integrand, low, high, rel_tol=accuracy, abs_tol=tolerance, use_heap=True
        )
        if failures:
            raise failures[0]
        return Span.of(result.real)

    def _charge(self, work: int) -> None:
        self._work_left -= work
        if self._work_left < 0:
            raise Inconclusive("the proof needs more work than the limit for this effort allows")


def attempt(prove: Callable[[Integrator], str]) -> Certificate:
    """Run a proof, more accurately while it raises `Overlap`. A failure never hides a finding."""
    integrator, reason = Integrator(), ""
    with ctx.workprec(_PRECISION):
        for integrator.bits in _ACCURACIES:
            try:
                return Certificate(True, prove(integrator))
            except Overlap as overlap:
                reason = str(overlap)
            except Inconclusive as refusal:
                return Certificate(False, str(refusal))
            except Exception as error:  # The user's code runs here, on values of a new type.
                return Certificate(False, f"ball arithmetic raised {type(error).__name__}: {error}")
    return Certificate(False, reason)


def require_above(left: Span, right: Span) -> str:
    """The proved inequality left > right, as text."""
    if left.partial or right.partial:
        raise Overlap("a side is not proved to be defined")
    if left.low > right.high:
        bounds = ((_rounded(left.low, n, -1), _rounded(right.high, n, 1)) for n in _DIGITS)
        least, most = next((pair for pair in bounds if arb(pair[0]) > arb(pair[1])), (left, right))
        return f"one side is at least {least} and the other at most {most}"
    if left.high <= right.low:
        raise Inconclusive(f"ball arithmetic finds no violation here: {left} <= {right}")
    if not (left.low > -INF and right.high < INF):
        raise Inconclusive("no bound was proved for an integral, in a tail or at a singular point")
    raise Overlap(f"the enclosures of the two sides overlap: {left} and {right}")


def _rounded(bound: arb, digits: int, direction: int) -> str:
    """Down or up, so that the text is a bound too."""
    if not bound.is_finite():
        return str(float(bound))
    text: str = bound.str(digits, radius=False)
    if direction * (arb(text) - bound) < 0:
        text = (bound + direction * abs(bound) / 10 ** (digits - 1)).str(digits, radius=False)
    return text
