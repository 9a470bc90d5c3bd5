"""The HTML page, the LaTeX and the notebook display."""

import base64
import json
import re
from dataclasses import asdict, replace
from html.parser import HTMLParser

import autograd.numpy as np
import matplotlib
import pytest

import twoscale_check as ts
from twoscale_check.claims import parse_claims
from twoscale_check.report import latex
from twoscale_check.report.drawing import formula_image
from twoscale_check.report.files import write_scripts
from twoscale_check.report.page import page
from twoscale_check.search.claims import check_claim
from twoscale_check.search.result import Example, Plot, Result
from twoscale_check.search.wording import FORMS
from twoscale_check.settings import Settings, using

HOSTILE = '<script>alert("x")</script>\'\n"""\r\\input{a} $ % } ^^5c \\N{ é\ud800'
EXAMPLE = Example({HOSTILE: HOSTILE}, {HOSTILE: HOSTILE}, HOSTILE, HOSTILE)
RESULT = Result(
    "falsified",
    inequality=HOSTILE,
    details={HOSTILE: HOSTILE},
    counterexample=EXAMPLE,
    plots=[Plot("$\\bad{$ <script>", "$", "$$", {"a $\\bad$": ([0, 1], [0, 1])})],
    script="print('ran')",
)


class Elements(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


def test_names_stay_text_in_the_page():
    skipped = Result("not_applicable", reason=HOSTILE)
    parsed = Elements(page({HOSTILE: RESULT, HOSTILE + "2": skipped}, complete=True))
    assert "script" not in {tag for tag, _ in parsed.tags}
    assert '<script>alert("x")</script>' in parsed.text
    for _, attributes in parsed.tags:
        assert attributes.get("href", "#").startswith("#")
        if image := attributes.get("src"):
            assert b"<script" not in base64.b64decode(
                image.removeprefix("data:image/svg+xml;base64,")
            )


def test_names_stay_text_in_latex():
    source = latex.counterexample(HOSTILE, RESULT)
    assert source.isascii()
    assert "\\input" not in source
    bare = re.sub(r"\\.", "", source)
    assert not set(bare) & set("$%^#&")
    assert bare.count("{") == bare.count("}")


def test_names_stay_text_in_scripts(tmp_path, capsys):
    names = [HOSTILE, "../up", "A::b", "a::B", "coding: x", "long" * 200]
    write_scripts(tmp_path, dict.fromkeys(names, RESULT), complete=True)
    assert len({path.name.lower() for path in tmp_path.iterdir()}) == len(names)
    for path in tmp_path.iterdir():
        exec(path.read_bytes())
        assert capsys.readouterr().out == "ran\n"


@pytest.mark.parametrize("kind", FORMS)
def test_every_claim_can_be_typeset(kind):
    assert formula_image(FORMS[kind].latex.replace("@", "1.5"))


@pytest.mark.parametrize(
    ("python", "expected"),
    [
        (
            "ts.tv(a, pi) ** 2 <= c / 2",
            r"{\mathrm{TV}\left({a}, {\pi}\right)}^{2} \leq \frac{{c}}{2}",
        ),
        (
            "a - (b - c) >= (a + b) * c",
            r"{a} - \left({b} - {c}\right) \geq \left({a} + {b}\right) \cdot {c}",
        ),
        ("ts.equal(m.expect(f), 0)", r"{\mathrm{E}}_{{m}}\left({f}\right) = 0"),
        ("m.expect(lambda x: x) <= 1", None),
        ("Var f ≤ c", None),
    ],
)
def test_a_conjecture_is_translated_when_it_is_plain(python, expected):
    formula = latex.inequality(Result("survived", python))
    assert formula == expected
    assert formula is None or formula_image(formula)


@pytest.mark.parametrize(
    ("subject", "statement", "titles"),
    [
        (ts.gaussian(0, 1), {"poincare": 0.5}, ["The density and the witness"]),
        (ts.gaussian([0, 0], [1, 2]), {"poincare": 2}, ["The density", "The witness"]),
        (
            ts.gaussian_kernel(np.tanh, 1),
            {"exc": 1},
            ["The constant", "The density and the witness"],
        ),
    ],
)
def test_a_claim_comes_with_its_plots(subject, statement, titles):
    with using(Settings(plots=True, certify=False)):
        result = check_claim(*parse_claims(subject, statement))
    assert [plot.title.partition(" at ")[0] for plot in result.plots] == titles
    sent = Result.from_dict(json.loads(json.dumps(asdict(result))))
    assert replace(sent, plots=[]) == replace(result, plots=[])
    assert page({"claim": sent}, complete=True).count("<img") == len(titles) + 1


def test_a_constant_displays_and_plots():
    matplotlib.use("agg")
    constant = ts.poincare_constant(ts.Measure(lambda x: x[0] ** 2 / 6))
    assert "Var f ≤ c" in constant._repr_html_()
    density, witness = constant.plot().axes[0].lines
    x = density.get_xdata()
    assert density.get_ydata() == pytest.approx(np.exp(-(x**2) / 6), abs=1e-3)
    assert abs(np.corrcoef(x, witness.get_ydata())[0, 1]) == pytest.approx(1)


def test_the_latex_says_what_the_claim_is_about():
    measure = ts.Measure(lambda x: x[0] ** 4, support=(0, 2))
    claim = parse_claims(measure, {"phi_sobolev": {ts.power_phi(1.5): 0.01}}, metric=3)
    source = latex.counterexample("quartic", check_claim(*claim))
    for part in ("potential = x**4", "support = (0, 2)", r"\(\Phi\) = t", "metric = 3"):
        assert part in source
