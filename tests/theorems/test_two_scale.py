from functools import partial

import numpy as np
import pytest
from scipy.integrate import quad

import twoscale_check as ts
import twoscale_strategies as tst
from twoscale_check.theorems.cases import IDENTITY, NORMAL
from twoscale_check.theorems.catalogue import STATEMENTS
from twoscale_check.theorems.tilts import log_sobolev_at_tilts
from twoscale_check.theorems.two_scale import SWELLING


def needed_by_a_tilt(rate):
    """For X = σ(Y) Z, from E exp(rate X) = E exp(rate² σ²/2) alone."""

    def moment(power):
        def integrand(y):
            square = (0.75 + np.tanh(y - 4) / 4) ** 2
            return square**power * np.exp(rate**2 * square / 2 - y**2 / 2) / np.sqrt(2 * np.pi)

        return quad(integrand, -12, 16, points=[0, 4, 6], epsrel=1e-12)[0]

    return 2 * (moment(1) / moment(0) - np.log(moment(0)) / rate**2)


@pytest.mark.parametrize(("number", "claimed"), [("3.1", 1.28319555), ("3.2", 1.0625)])
def test_a_swelling_variance_breaks_part_one_for_log_sobolev(number, claimed):
    relation = STATEMENTS[f"thm-{number}-exc-lsi"](kernel=SWELLING, rho=NORMAL, g=0.8 * IDENTITY)
    assert relation.status == "violated"
    assert relation.ratio == pytest.approx(needed_by_a_tilt(8) / claimed, rel=1e-7)


@pytest.mark.parametrize("number", ["3.1", "3.2"])
def test_the_corrected_power_form_holds_where_the_printed_one_fails(number):
    statement = STATEMENTS[f"thm-{number}-exc-power"]
    (example,) = statement.pinned
    assert statement(**example).status == "violated"
    assert statement(**example, corrected=True).status == "holds"


@pytest.mark.parametrize(("claimed", "status"), [(4.0, "holds"), (3.999, "violated")])
def test_every_tilt_of_a_gaussian_is_an_equality(claimed, status):
    relation = log_sobolev_at_tilts(partial(tst.Normal, 3, 4), IDENTITY, ts.exact(claimed))
    assert (relation.status, relation.ratio) == (status, pytest.approx(4 / claimed))
