"""Constants claimed for two samplers. Check them with: pytest --twoscale examples/kernels.py"""

import autograd.numpy as np

import twoscale_check as ts

STEP = 0.1


def soft_well(x):
    """Its second derivative lies between 1 and 2."""
    return np.sum(x**2 / 2 + np.log(np.cosh(x)))


def double_well(x):
    """Its second derivative is at least -4, which it reaches on the barrier."""
    return np.sum((x**2 - 1) ** 2)


# Bakry-Emery: a potential with V'' >= 1 has both constants at most 1.
target = ts.Measure(soft_well).claim(poincare=1.0, log_sobolev=1.0)

# One step of the unadjusted Langevin algorithm is N(y - STEP V'(y), 2 STEP).
ula = ts.ula(soft_well, step=STEP).claim(exc=1 - STEP, curvature=STEP, log_sobolev=2 * STEP)

# The two-scale paper gives that step the log-Sobolev constant STEP, half of the truth.
ula.claim(log_sobolev=STEP, expect="falsified", name="ula_as_printed")

# The proximal sampler's backward half has a potential with second derivative >= 1/STEP - 4.
# Its forward half is N(y, STEP), and the two-scale criterion joins them.
beta = 1 / (1 / STEP - 4)
proximal = ts.proximal_sampler(double_well, step=STEP, y_range=(-3, 3))
proximal.claim(poincare=beta + STEP * (beta / STEP) ** 2, invariant=ts.Measure(double_well))

# With nothing claimed, the sharp constants are measured and shown.
two_wells = ts.Measure(double_well)
