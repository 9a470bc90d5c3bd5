"""Writes paper.md from the catalogue. Run `python docs/paper.py` after changing a statement."""

from pathlib import Path

from twoscale_check.theorems.catalogue import STATEMENTS, TOPICS

PAGE = Path(__file__).with_suffix(".md")
CERTIFIED = (
    "thm-3.1-exc-lsi",
    "thm-3.1-exc-power",
    "thm-3.2-exc-lsi",
    "thm-3.2-exc-power",
    "gaussian-constant",
    "ula-phi-sobolev",
    "ula-score",
    "prox-forward-covariance",
    "lemma-4.1-scheme-2",
    "assumption-4.1-power",
    "lemma-4.2-lsi",
    "lemma-4.4",
    "lemma-4.5",
    "lemma-4.6",
    "renyi-monotone",
    "step-before-eq-10",
)
"""The tests check that ball arithmetic proves the counterexample to each of these."""

INTRODUCTION = """\
# The paper's statements

<!-- Written by docs/paper.py from the declarations in twoscale_check/theorems. -->

`pytest --twoscale-paper` checks {total} statements of *Two-scale criteria for Poincaré and
log-Sobolev inequalities with applications to Markov chain Monte Carlo*. Add `-k lemma-4.4` for one.
{false} are false as printed. Such a statement passes when its printed form is falsified and its
corrected form survives. {certified} of the counterexamples are certified in ball arithmetic, and
the others are confirmed by a second, independent quadrature.

The verdicts, corrections and counterexamples on this page are model-labelled. A form that survives
is one for which the search found no counterexample; that is not a proof.

Each statement is a conjecture over general strategies, with its sides computed by quadrature or,
for some Gaussian examples, in closed form. No probability is estimated by simulation. The search
for a false form gets no hint unless its entry says "pinned". A true form also gets its equality
case as a fixed example. Dimensions 2 and 3 get a few examples each; `--twoscale-effort thorough`
multiplies every search.

Notation: s = ∇_y log p_y(x); ρ f is the mean of f under ρ; L is the Lipschitz constant of f;
F̂ is the mean of f over N samples, taken after J steps from ρ₀ and then every K steps; Z ~ N(0, 1).
Exc₁(L̄) says |E[s f]| ≤ L̄·E|∇f|. `ts.zeta`, `ts.xi`, `ts.alpha_j` and `ts.q_star` compute ζ, ξ,
α_J and Q*.
"""


def escaped(text):
    return text.replace("*", r"\*").replace("|", r"\|").replace("_", r"\_")


def entry(statement):
    origin = "pinned" if statement.pinned else "searched for"
    evidence = "certified" if statement.id in CERTIFIED else "confirmed numerically"
    lines = {
        "Printed": statement.formula,
        "Hypotheses": statement.hypotheses,
        "Flaw": statement.correction.flaw,
        "Counterexample": statement.correction.counterexample,
        "Corrected": statement.correction.formula,
        "Tight for": statement.tight,
        "The tool's counterexample": f"{origin}, {evidence}",
    }
    yield f"### `{statement.id}`: {statement.place}\n"
    yield from (f"- **{label}:** {escaped(text)}" for label, text in lines.items() if text)
    yield ""


def row(statement):
    dims = ", ".join(map(str, statement.dims))
    cells = statement.place, statement.formula, statement.hypotheses, statement.tight, dims
    return f"| `{statement.id}` | {' | '.join(map(escaped, cells))} |"


def page():
    false = [statement for statement in STATEMENTS.values() if statement.correction]
    lines = [
        INTRODUCTION.format(total=len(STATEMENTS), false=len(false), certified=len(CERTIFIED)),
        "## False as printed\n",
        *(line for statement in false for line in entry(statement)),
        "## True as printed\n",
    ]
    for topic, statements in TOPICS.items():
        lines += [
            f"### {topic}\n",
            "| Id | Place | Statement | Hypotheses | Tight for | Dimensions |",
        ]
        lines += ["|---" * 6 + "|", *(row(s) for s in statements if not s.correction), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
