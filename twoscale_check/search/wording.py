"""Claims, constants and witnesses in words, and claims also in LaTeX."""

from typing import Any, NamedTuple

import numpy as np

from ..arguments import Array
from ..claims import Claim
from ..constants.constant import Constant
from ..functions.base import Function
from ..functions.formula import formula
from ..kernels.gaussian import GaussianKernel

MAX_COORDINATES = 8
"""A longer vector is abridged when shown."""
SETTING = ("potential", "mean", "covariance", "support", "y_range", "Φ", "metric")
"""The labels of the details that say what a claim is about."""


class Form(NamedTuple):
    """Both have a slot for the constant, written @."""

    text: str
    latex: str


_MEAN, _SLOPE = r"\mathrm{E}\,", r"|\nabla f|"
_RESPONSE = r"\left|\mathrm{E}[f\,\nabla_y \log p_y]\right| \leq @\,"
_SCORE = r"\langle u, \nabla_y \log p_y \rangle"
FORMS = {
    "poincare": Form("Var f ≤ @ E|∇f|²", rf"\mathrm{{Var}}\, f \leq @\,{_MEAN}{_SLOPE}^2"),
    "log_sobolev": Form(
        "Ent f² ≤ 2 · @ E|∇f|²", rf"\mathrm{{Ent}}\, f^2 \leq 2 \cdot @\,{_MEAN}{_SLOPE}^2"
    ),
    "phi_sobolev": Form(
        "E Φ(f) - Φ(E f) ≤ (@ / 2) E[Φ''(f) |∇f|²]",
        rf"{_MEAN}\Phi(f) - \Phi({_MEAN}f) \leq \frac{{@}}{{2}}\,{_MEAN}[\Phi''(f)\,{_SLOPE}^2]",
    ),
    "exc": Form("|E[f ∇_y log p_y]| ≤ @ (E|∇f|²)^½", rf"{_RESPONSE}\sqrt{{{_MEAN}{_SLOPE}^2}}"),
    "exc_l1": Form("|E[f ∇_y log p_y]| ≤ @ E|∇f|", f"{_RESPONSE}{_MEAN}{_SLOPE}"),
    "var": Form("(E⟨u, ∇_y log p_y⟩²)^½ ≤ @ |u|", rf"\sqrt{{{_MEAN}{_SCORE}^2}} \leq @\,|u|"),
    "mgf": Form(
        "(2 log E exp⟨u, ∇_y log p_y⟩)^½ ≤ @ |u|",
        rf"\sqrt{{2 \log {_MEAN}\exp{_SCORE}}} \leq @\,|u|",
    ),
    "curvature": Form(
        "W1(P_y1, P_y2) ≤ (1 - @) |y1 - y2|", r"W_1(P_{y_1}, P_{y_2}) \leq (1 - @)\,|y_1 - y_2|"
    ),
    "invariant": Form("one step leaves the measure unchanged", r"\pi P = \pi"),
    "same_as": Form("the two kernels have the same law", r"P_y = Q_y"),
}


def stated(claim: Claim) -> Form:
    """The claim with its constant filled in, or with c where it only asks for one."""
    text, latex = FORMS[claim.kind]
    number = f"{claim.value:.12g}" if isinstance(claim.value, float) else "c"
    if number.startswith("-"):
        number = f"({number})"
    text, latex = text.replace("@", number), latex.replace("@", latex_number(number))
    if claim.subject.is_kernel and claim.kind not in ("curvature", "invariant"):
        text, latex = f"{text} for every y", rf"{latex} \quad \mathrm{{for\ every}}\ y"
    if claim.phi:
        text += f", with Φ = {claim.phi.name}"
    if claim.metric is not None:
        text += ", in the given metric"
    return Form(text, latex)


def setting_of(claim: Claim) -> dict[str, str]:
    """What a reader without the user's file needs to know, as far as it has short formulas."""
    subject = claim.subject
    rows: dict[str, str | None] = {}
    if isinstance(subject, GaussianKernel):
        cov = subject.cov
        rows["mean"] = formula(subject.mean, "y")
        rows["covariance"] = formula(cov, "y") if isinstance(cov, Function) else _matrix(cov)
    else:
        rows["potential"] = formula(subject.potential)
    for label, ends in (("support", subject.support), ("y_range", getattr(subject, "y_range", []))):
        if np.isfinite(ends).any() and len(ends) <= MAX_COORDINATES:
            rows[label] = " × ".join(map(shown_point, ends))
    rows["Φ"] = claim.phi.name if claim.phi else None
    rows["metric"] = None if claim.metric is None else _matrix(claim.metric)
    return {label: text for label, text in rows.items() if text}


def _matrix(matrix: Array) -> str | None:
    return ", ".join(map(shown_point, matrix)) if matrix.size <= 2 * MAX_COORDINATES else None


def latex_number(number: str) -> str:
    mantissa, _, exponent = number.strip("()").partition("e")
    if not exponent:
        return number.replace("inf", r"\infty")
    return rf"({mantissa} \times 10^{{{int(exponent)}}})"


def shown_point(point: Any) -> str:
    coordinates = [f"{number + 0.0:.10g}" for number in np.ravel(point)]
    if len(coordinates) > MAX_COORDINATES:
        coordinates[MAX_COORDINATES - 2 : -1] = ["..."]
    return coordinates[0] if len(coordinates) == 1 else f"({', '.join(coordinates)})"


def facts_of(constant: Constant) -> dict[str, str]:
    facts = {"bounds": f"[{constant.lower:.12g}, {constant.upper:.12g}] ({constant.basis})"}
    if constant.at is not None:
        facts["worst y"] = shown_point(constant.at)
    if constant.searched:
        facts["searched"] = constant.searched
    if constant.resolution is not None:
        facts["resolution"] = f"an understatement of {constant.resolution:.2%} would be caught"
    return facts


def shown_witness(witness: Any) -> dict[str, str]:
    """A test function f, a direction u, or a pair of points."""
    if isinstance(witness, tuple):
        return {"y1": shown_point(witness[0]), "y2": shown_point(witness[1])}
    return {"u": shown_point(witness)} if isinstance(witness, np.ndarray) else {"f": str(witness)}
