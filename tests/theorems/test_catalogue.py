from dataclasses import replace

import pytest

from docs import paper
from tests.theorems.mutations import lowered, with_changed_terms
from twoscale_check.settings import Settings, using
from twoscale_check.theorems import statement as declaration
from twoscale_check.theorems.catalogue import STATEMENTS, paper_checks

FALSE = [name for name, statement in STATEMENTS.items() if statement.correction]
TIGHT = [name for name, statement in STATEMENTS.items() if statement.tight]
IDENTITIES = [name for name, found in STATEMENTS.items() if any(with_changed_terms(found))]


@pytest.fixture(autouse=True)
def empty_database(monkeypatch):
    search = declaration.run_conjecture
    monkeypatch.setattr(
        declaration, "run_conjecture", lambda *given, key, **options: search(*given, **options)
    )


def checked(statement, form=None, **settings):
    with using(Settings(**dict(seed=0, effort="quick") | settings)):
        return statement.check(form or statement.forms[-1])


def test_the_catalogue_is_complete():
    assert (len(STATEMENTS), len(FALSE)) == (57, 17)
    assert len({check.name for check in paper_checks()}) == 57 + 17
    pinned = {name for name in FALSE if STATEMENTS[name].pinned}
    assert pinned <= {"thm-3.1-exc-power", "thm-3.2-exc-power"}


def test_the_page_is_in_step_with_the_declarations():
    assert paper.PAGE.read_text(encoding="utf-8") == paper.page(), "run python docs/paper.py"


@pytest.mark.parametrize("name", STATEMENTS)
def test_the_true_form_survives(name):
    result = checked(STATEMENTS[name])
    assert (result.verdict, result.expected) == ("survived", "survived"), result.text()
    assert (result.statement, result.form) == (name, STATEMENTS[name].forms[-1])
    assert name not in TIGHT or result.tightness >= 0.999


@pytest.mark.parametrize("name", FALSE)
def test_the_false_form_is_falsified(name):
    result = checked(STATEMENTS[name], "printed", effort="default")
    assert (result.verdict, result.expected) == ("falsified", "falsified"), result.text()
    assert result.origin == ("pinned" if STATEMENTS[name].pinned else "search")
    assert result.certified or name not in paper.CERTIFIED, result.text()


@pytest.mark.parametrize("name", TIGHT)
def test_a_constant_one_percent_lower_fails(name):
    assert checked(lowered(STATEMENTS[name]), certify=False).verdict == "falsified"


@pytest.mark.parametrize("name", IDENTITIES)
def test_an_identity_fails_when_a_term_is_changed(name):
    for term, changed in with_changed_terms(STATEMENTS[name]):
        assert checked(changed, certify=False).verdict == "falsified", term


def test_a_statement_that_fails_only_in_two_dimensions_is_falsified():
    def one_dimensional_bound(kernel, y, u):
        return [r.right <= r.left for r in [STATEMENTS["condition-2"](kernel=kernel, y=y, u=u)]]

    result = checked(replace(STATEMENTS["condition-2"], body=one_dimensional_bound), certify=False)
    assert (result.verdict, result.dim) == ("falsified", 2)
