"""The script for a false claim."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from ... import ledger
from ...arguments import Array
from ...claims import AGREEMENTS, Claim
from ...constants.constant import Constant
from ...constants.spatial.structure import Projected
from ...functions.base import Function
from ...kernels.kernel import Kernel
from ...measures.combinations import Product
from ..readable import law_of, nodes_of, worst_y
from ..wording import FORMS
from .laws import LawProgram, is_translation, panel_edges, proposal_of
from .program import Script, Unwritable, assembled, comment, first_of, literal, tried, violated
from .witnesses import Writer, ridge_direction, writers

DEPTHS = (50.0, 600.0)
"""How far down its tails a density is followed: a tilt can move the action a long way out."""
FAR_OUT = np.geomspace(1, 1000, 31)
STEP = 1e-4
"""For differences in y, as a share of the distance over which the law changes."""
Recipe = Callable[[], tuple[LawProgram, str, str]]
"""Makes a program, with code for the left side and for the right side without its constant."""


def claim_script(claim: Claim, constant: Constant, readable: Function | None) -> Script:
    attempts = (partial(_verified, claim, constant, r) for r in _recipes(claim, constant, readable))
    return first_of(attempts, partial(_rerun, claim))


def _verified(claim: Claim, constant: Constant, recipe: Recipe) -> str:
    program, left, right = recipe()
    body = program.body(left, right)
    pairs = tried(body, program.orders, claim)
    sharp = 1 - constant.likely[0] if claim.kind == "curvature" else constant.likely[1]
    if not violated(pairs, claim.factor) or violated(pairs, sharp):
        raise Unwritable("plain quadrature is not accurate enough to show it")
    factor = "1 - CLAIMED" if claim.kind == "curvature" else "CLAIMED"
    loading = f"{_loading(claim)}\n" if program.needs_subject else ""
    about = "Both sides at the witness, by two plain quadrature rules. Exits with 0 on a violation."
    if isinstance(constant.witness, tuple) and claim.kind != "curvature":
        distance = "twice the total variation" if claim.kind in ("var", "mgf") else "W1"
        about += f" The claim bounds {distance} between the laws at Y1 and Y2 by CLAIMED |Y1 - Y2|."
    return assembled(
        _header(claim, about), f"{_claimed(claim)}\n{loading}{body}", program.orders, factor
    )


def _header(claim: Claim, about: str) -> str:
    says = FORMS[claim.kind].text.replace("@", "CLAIMED")
    return (
        f"{comment(f'The claim at {Path(claim.file).name}:{claim.line}: {says}')}\n{comment(about)}"
    )


def _claimed(claim: Claim) -> str:
    return f"CLAIMED = {literal(claim.value)}"


def _loading(claim: Claim) -> str:
    """Code that imports the user's file, and picks out `claim` and its `subject`."""
    file = claim.namespace.get("__file__")
    if not file:
        raise Unwritable("the claim was not made in a file that can be imported")
    index = [other for other in ledger.CLAIMS if other.namespace is claim.namespace].index(claim)
    return f"""\
from twoscale_check.search.scripts.loading import claims_in

claim = claims_in({file!a})[{index}]
subject = claim.subject
"""


def _rerun(claim: Claim) -> str:
    """The last resort, which asks the package again."""
    about = "It imports that file and repeats the check. It exits with 0 if the claim is falsified."
    changed = "claim" if claim.kind in AGREEMENTS else "replace(claim, value=CLAIMED)"
    return f"""\
{_header(claim, about)}
import sys
from dataclasses import replace

from twoscale_check.search.claims import check_claim
{_loading(claim)}{"" if claim.kind in AGREEMENTS else _claimed(claim)}
result = check_claim({changed})
print(result.text())
sys.exit(result.verdict != "falsified")
"""


def _recipes(claim: Claim, constant: Constant, readable: Function | None) -> Iterator[Recipe]:
    witness = constant.witness
    if isinstance(witness, Projected) and isinstance(claim.subject, Product):
        yield from _on_one_factor(claim, constant)
    if isinstance(witness, tuple):
        yield partial(_variation if claim.kind in ("var", "mgf") else _transport, claim, *witness)
        return
    for depth in DEPTHS if claim.subject.dim == 1 else DEPTHS[:1]:
        if isinstance(witness, np.ndarray):
            yield partial(_score, claim, constant, depth)
            continue
        build = _exchange if claim.kind.startswith("exc") else _entropy
        for function in filter(None, [readable, witness]):
            direction = ridge_direction(function, law_of(constant))
            for writer in writers(function, law_of(constant)):
                yield partial(build, claim, constant, writer, depth, direction)


def _on_one_factor(claim: Claim, constant: Constant) -> Iterator[Recipe]:
    """To a function of one factor's coordinates, a product is that factor."""
    first = np.flatnonzero(constant.witness.rows[0])[0]
    ends = np.cumsum([factor.dim for factor in claim.subject.factors])
    index = int(np.searchsorted(ends, first, side="right"))
    factor = claim.subject.factors[index]

    def recipe(writer: Writer) -> tuple[LawProgram, str, str]:
        program = LawProgram(DEPTHS[0])
        law = program.measure(f"factor_{index}", factor, f"subject.factors[{index}]")
        return _entropy_sides(claim, program, law, writer)

    if claim.metric is None:
        yield from (partial(recipe, writer) for writer in writers(constant.witness.inner, factor))


def _roots(claim: Claim, program: LawProgram) -> tuple[str, str]:
    """Code for the matrices that measure vectors, and gradients, in the claim's metric."""
    if claim.metric is None:
        return "None", "None"
    root = program.define("ROOT", f"np.linalg.cholesky({literal(claim.metric)}).T")
    return root, program.define("DUAL_ROOT", f"np.linalg.inv({root}).T")


def _at_worst_y(claim: Claim, constant: Constant, program: LawProgram) -> tuple[str, str]:
    y = program.define("Y", literal(worst_y(constant)))
    return program.kernel("kernel", claim.subject, [law_of(constant)], "subject"), y


def _entropy(
    claim: Claim, constant: Constant, writer: Writer, depth: float, direction: Array | None
) -> tuple[LawProgram, str, str]:
    program = LawProgram(depth, direction)
    if claim.subject.is_kernel:
        law = program.step("law", "{}({})".format(*_at_worst_y(claim, constant, program)))
    else:
        law = program.measure("law", claim.subject, "subject")
    return _entropy_sides(claim, program, law, writer)


def _entropy_sides(
    claim: Claim, program: LawProgram, law: str, writer: Writer
) -> tuple[LawProgram, str, str]:
    f, dual = writer(program), _roots(claim, program)[1]
    metric = "" if claim.metric is None else f", root={dual}"
    if claim.phi:
        phi = program.phi(claim.phi)
        energy = f"phi_energy({law}, {f}, {phi}{metric}) / 2"
        return program, f"phi_entropy({law}, {phi}, {f})", energy
    energy = f"energy({law}, {f}{metric})"
    if claim.kind == "poincare":
        return program, f"variance({law}, {f})", energy
    return program, f"entropy({law}, lambda x: wide({f}(x)) ** 2)", f"2 * {energy}"


def _y_step(constant: Constant, speed: float) -> str:
    """Shrinks with the order, so that the two rules differ by the error that it causes."""
    size = max(1.0, float(np.abs(worst_y(constant)).max()))
    return f"{max(STEP * min(1 / speed, size), 1e-8 * size):.1g} / order"


def _exchange(
    claim: Claim, constant: Constant, writer: Writer, depth: float, direction: Array | None
) -> tuple[LawProgram, str, str]:
    """E[f ∇_y log p_y] is the gradient in y of E f."""
    program = LawProgram(depth, direction)
    kernel, y = _at_worst_y(claim, constant, program)
    f, dual = writer(program), _roots(claim, program)[1]
    step = _y_step(constant, max(constant.lower, 1.0))
    left = f"length(gradient(lambda y: expect({kernel}(y), {f}), {y}, {step}), {dual})"
    energy = f"energy({kernel}({y}), {f}, root={dual}"
    right = f"{energy}).sqrt()" if claim.kind == "exc" else f"{energy}, power=1)"
    return program, left.replace(", None", ""), right.replace(", root=None", "")


def _score(claim: Claim, constant: Constant, depth: float) -> tuple[LawProgram, str, str]:
    subject, at, direction = claim.subject, worst_y(constant)[None], None
    witness = constant.witness
    if is_translation(subject):  # any multiple of u will do, and a small one stays in the bulk
        witness = witness / float(f"{max(constant.lower, 1.0):.1g}")
        direction = np.linalg.solve(subject.cov, subject.mean.along((at,), witness[None]).value[0])
    program = LawProgram(depth, direction)
    if claim.kind == "mgf" and depth == DEPTHS[-1]:  # an infinite mean shows only very far out
        edges = panel_edges(law_of(constant), depth)
        program.resolve(edges.mean() + np.ptp(edges) * np.append(-FAR_OUT, FAR_OUT))
    kernel, y = _at_worst_y(claim, constant, program)
    law, u = program.step("law", f"{kernel}({y})"), program.define("U", literal(witness))
    potential = program.function("G", subject.potential, "subject.potential")
    step = _y_step(constant, max(min(constant.lower, 1e3), 1.0))
    s = program.step("s", f"score({potential}, {law}, {y}, {u}, {step})")
    left = f"expect({law}, lambda x: {s}(x) ** 2).sqrt()"
    if claim.kind == "mgf":
        left = f"(2 * expect({law}, lambda x: {s}(x).exp()).ln()).sqrt()"
    return program, left, f"length({u}, {_roots(claim, program)[0]})".replace(", None", "")


def _transport(claim: Claim, first: Array, second: Array) -> tuple[LawProgram, str, str]:
    """W1 is at least the distance between the means, and for a translation exactly that."""
    program, subject = LawProgram(DEPTHS[0]), claim.subject
    y1, y2 = program.define("Y1", literal(first)), program.define("Y2", literal(second))
    root = _roots(claim, program)[0]
    if is_translation(subject):
        mean = program.function("mean", subject.mean, "subject.mean", "y")
        gap = f"np.ravel({mean}({y1}) - {mean}({y2}))"
    else:
        a, b = _both_laws(program, subject, {y1: first, y2: second})
        means = f"np.exp({a}[1]) @ {a}[0] - np.exp({b}[1]) @ {b}[0]"
        gap = f"[w1({a}, {b})]" if subject.dim == 1 else means
    left, right = (f"length({v}, {root})".replace(", None", "") for v in (gap, f"{y1} - {y2}"))
    return program, left, right


def _variation(claim: Claim, first: Array, second: Array) -> tuple[LawProgram, str, str]:
    """Across a jump in y, where there is no score."""
    program = LawProgram(DEPTHS[0])
    y1, y2 = program.define("Y1", literal(first)), program.define("Y2", literal(second))
    a, b = _both_laws(program, claim.subject, {y1: first, y2: second})
    distance = f"length({y1} - {y2}, {_roots(claim, program)[0]})".replace(", None", "")
    return program, f"2 * tv({a}, {b})", distance


def _both_laws(program: LawProgram, kernel: Kernel, points: dict[str, Array]) -> list[str]:
    """The laws at two points, which are given by their names in the program."""
    near = [proposal_of(kernel).at(y) for y in points.values()]
    code = program.kernel("kernel", kernel, near, "subject")
    return [program.step("law", f"{code}({name})") for name in points]


def agreement_script(claim: Claim, at: Array | None) -> Script:
    """Two laws that differ are told apart by a low moment, as a rule."""
    attempts = (partial(_moments, claim, at, degree) for degree in (1, 2, 4))
    return first_of(attempts, partial(_rerun, claim))


def _moments(claim: Claim, at: Array | None, degree: int) -> str:
    program, subject = LawProgram(DEPTHS[0]), claim.subject
    if claim.kind == "same_as":
        y, near = program.define("Y", literal(at)), subject.at(at)
        kernel = program.kernel("kernel", subject, [near], "subject")
        other = program.kernel("other", claim.value, [claim.value.at(at)], "claim.value")
        laws = f"{kernel}({y}), {other}({y})"
    elif subject.dim == 1:
        near = claim.value
        before = program.measure("before", near, "claim.value")
        laws = (
            f"{before}, mixture({program.kernel('kernel', subject, [near], 'subject')}, {before})"
        )
    else:
        raise Unwritable("plain quadrature cannot follow a step in more than one dimension")
    points, weights = nodes_of(near)
    centre, spread = weights @ points, np.sqrt(weights @ (points - weights @ points) ** 2)
    gap = f"moment_gap({laws}, {literal(centre)}, {literal(spread, 3)}, {degree})"
    body = program.body(gap, "0")
    if not violated(tried(body, program.orders, claim), floor=1.0):
        raise Unwritable("the low moments of the two laws agree")
    about = (
        f"The two laws' moments of degree {degree}, by two plain quadrature rules. "
        "Exits with 0 if the laws differ by more than the rules do."
    )
    loading = f"{_loading(claim)}\n" if program.needs_subject else ""
    return assembled(_header(claim, about), loading + body, program.orders, floor=1.0)
