"""Witness scripts reproduce a violation by themselves, and only a violation."""

import decimal
import re
import runpy
import subprocess
import sys

import numpy as np
import pytest

CLAIMS = """\
import math
import autograd.numpy as np
import twoscale_check as ts

def halving(y):
    return y / 2

def uniform():
    return ts.Measure(lambda x: 0 * x[0], support=(0, math.pi))

def logistic(x, y):
    return 2 * np.log(np.cosh((x[0] - y[0] / 2) / 2))

"""
# Each false claim with the true constant, by closed forms.
STAND_ALONE = {
    "uniform().claim(poincare=0.5)": 1,
    "uniform().claim(poincare=0.99999)": 1,
    "uniform().claim(log_sobolev=0.99)": 1,
    "uniform().claim(phi_sobolev={ts.power_phi(1.5): 0.99})": 1,
    "uniform().claim(poincare=2.9, metric=3)": 3,
    "ts.Measure(lambda x: np.abs(x[0] - 1e4)).claim(poincare=3.99)": 4,
    "ts.Measure(lambda x: 0 * x, support=(1e4, 1e4 + 2**-10)).claim(poincare=9.66e-8)": 9.663e-8,
    "ts.gaussian(np.zeros(30), np.linspace(1, 2, 30)).claim(log_sobolev=1.99)": 2,
    "ts.Measure(lambda x: 0 * x[0], dim=2, support=(0, math.pi)).claim(poincare=0.998)": 1,
    "ts.product(*[ts.gaussian(0, 0.5)] * 40, uniform()).claim(poincare=0.999)": 1,
    "ts.gaussian_kernel(np.sin, 0.25).claim(exc=0.999)": 1,
    "ts.gaussian_kernel(halving, 0.25, dim=12).claim(exc_l1=0.49)": 0.5,
    "ts.gaussian_kernel(halving, 0.25, dim=2).claim(mgf=0.99)": 1,
    "ts.gaussian_kernel(halving, 0.25).claim(curvature=0.51)": 0.5,
    "ts.Kernel(logistic, y_range=(-1, 1)).claim(var=0.28)": 0.5 / 3**0.5,
    "ts.Kernel(logistic, y_range=(-1, 1)).claim(curvature=0.51)": 0.5,
    "ts.Kernel.from_step(lambda y, z: y / 2 + z / 2).claim(poincare=0.24)": 0.25,
    "ts.Measure(lambda x: 2.5 * np.log1p(x @ x), dim=2).claim(poincare=100)": "np.inf",
    "ts.Kernel(logistic).claim(log_sobolev=100)": "np.inf",
    "ts.ula(np.abs, 0.1).claim(exc=100)": "np.inf",
    "ts.ula(np.abs, 0.1).claim(var=100)": "np.inf",
    "ts.metropolis(ts.gaussian_kernel(halving, 0.75), ts.gaussian(0, 1)).claim(curvature=0.6)": 0.5,
}
CONJECTURES = """\
import twoscale_check as ts
import twoscale_strategies as tst

@ts.conjecture(rho=tst.gaussians(), pi=tst.gaussians(), f=tst.bounded_functions())
def test_bias(rho, pi, f):
    return abs(rho.expect(f) - pi.expect(f)) <= f.bound * ts.tv(rho, pi)

@ts.conjecture(rho=tst.gaussians(), pi=tst.gaussians())
def test_pinsker(rho, pi):
    return ts.tv(rho, pi) ** 2 <= ts.kl(rho, pi) / 4

@ts.conjecture(rho=tst.gaussians())
def test_gross(rho):
    return ts.kl(rho, ts.gaussian(0, 1)) <= ts.fisher(rho, ts.gaussian(0, 1)) / 4

@ts.conjecture(t=tst.reals(0, 1))
def test_scalar(t):
    return ts.exact(t) <= 0.9 * ts.exact(t) ** 0.5

@ts.conjecture(rho=tst.gaussians(), budget=0.1)
def test_constant(rho):
    return ts.poincare_constant(rho) <= 0.5 * rho.variance(lambda x: x[0])
"""


def scripts_of(project, name, source):
    project.write(name, source)
    options = ["--twoscale-witnesses=scripts", "--twoscale-no-certify", "--twoscale-seed=1"]
    outcome = project.run("--twoscale", "--twoscale-claims-only", *options)
    assert set(outcome.verdicts.values()) == {"falsified"}, outcome.output
    return sorted((project.path / "scripts").iterdir())


def status(script):
    with pytest.raises(SystemExit) as ending, decimal.localcontext(), np.errstate():
        runpy.run_path(str(script), run_name="__main__")
    return ending.value.code


def edit(script, pattern, replacement):
    text, count = re.subn(pattern, replacement, script.read_text("utf-8"), flags=re.MULTILINE)
    assert count == 1
    script.write_text(text, "utf-8")


def launch(script, *flags):
    return subprocess.run([sys.executable, *flags, script], capture_output=True, text=True)


@pytest.mark.parametrize(("claim", "truth"), STAND_ALONE.items())
def test_a_claims_script_fails_once_the_claim_is_true(project, claim, truth):
    (script,) = scripts_of(project, "kernels.py", CLAIMS + claim)
    assert "twoscale" not in script.read_text("utf-8")
    assert status(script) == 0
    edit(script, r"^CLAIMED = .*", f"CLAIMED = {truth}")
    assert status(script) == 1


def test_a_script_needs_neither_this_package_nor_the_users_file(project):
    (script,) = scripts_of(project, "kernels.py", CLAIMS + next(iter(STAND_ALONE)))
    (project.path / "kernels.py").unlink()
    done = launch(script, "-X", "importtime")
    assert done.returncode == 0
    assert not re.search("twoscale|autograd", done.stderr)


def test_a_potential_with_no_formula_is_imported(project):
    potential = "lambda x: sum(float(x[0]) ** 2 / 4 for _ in range(2))"
    (script,) = scripts_of(
        project, "kernels.py", CLAIMS + f"ts.Measure({potential}).claim(poincare=0.9)"
    )
    assert launch(script).returncode == 0
    edit(script, r"^CLAIMED = .*", "CLAIMED = 1")
    assert launch(script).stdout.endswith("not violated here.\n")


@pytest.mark.parametrize(
    ("claim", "wrong", "right"),
    [
        ("claim(invariant=ts.gaussian(0, 0.375))", r"/0\.75", "/(2/3)"),
        ("claim(same_as=ts.Kernel.from_step(lambda y, z: y / 2 + 0.625 * z))", r"0\.625", "0.5"),
    ],
)
def test_a_disagreement_has_a_script(project, claim, wrong, right):
    (script,) = scripts_of(
        project, "kernels.py", f"{CLAIMS}ts.gaussian_kernel(halving, 0.25).{claim}"
    )
    assert status(script) == 0
    edit(script, wrong, right)
    assert status(script) == 1


def test_a_conjectures_script_fails_once_it_is_corrected(project):
    bias, constant, gross, pinsker, scalar = scripts_of(project, "test_guess.py", CONJECTURES)
    for script in (bias, gross, pinsker, scalar):
        assert "import twoscale" not in script.read_text("utf-8")
        assert status(script) == 0
        edit(script, r"^    right = ", "    right = 2 * ")
        assert status(script) == 1
    assert launch(constant).returncode == 0
    edit(project.path / "test_guess.py", r"0\.5 \* rho", "rho")
    assert launch(constant).stdout.endswith("holds\n")


def test_a_wrong_acceptance_rule_has_a_script(project):
    rule = "lambda x, y: np.exp(0.625 * (y @ y - x @ x))"
    kernel = f"ts.metropolis(ts.gaussian_kernel(lambda y: y, 1), normal, {rule})"
    source = f"{CLAIMS}normal = ts.gaussian(0, 1)\n{kernel}.claim(invariant=normal)"
    (script,) = scripts_of(project, "kernels.py", source)
    assert status(script) == 0
    edit(script, r"0\.625\*", "0.5*")
    assert status(script) == 1
