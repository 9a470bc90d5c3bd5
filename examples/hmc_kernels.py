"""Unadjusted HMC, checked as it is coded. Run with: pytest --twoscale examples/hmc_kernels.py"""

import autograd.numpy as np
from autograd import grad

import twoscale_check as ts

STEP, LEAPS = 0.2, 3


def soft_well(x):
    """Its second derivative lies between 1 and 2."""
    return np.sum(x**2 / 2 + np.log(np.cosh(x)))


def hmc(potential, leaps):
    """Draw the momentum z, follow the leapfrog integrator, and keep the position."""
    force = grad(potential)

    def step(y, z):
        x, momentum = y, z
        for _ in range(leaps):
            momentum = momentum - STEP / 2 * force(x)
            x = x + STEP * momentum
            momentum = momentum - STEP / 2 * force(x)
        return x

    return ts.Kernel.from_step(step)


# On x²/2 the integrator is a rotation by this angle. It conserves a slightly wrong energy.
angle = LEAPS * np.arccos(1 - STEP**2 / 2)
biased_variance = 1 / (1 - STEP**2 / 4)
step_variance = biased_variance * np.sin(angle) ** 2

on_gaussian = hmc(lambda x: np.sum(x**2) / 2, LEAPS).claim(
    same_as=ts.gaussian_kernel(lambda y: np.cos(angle) * y, step_variance),
    invariant=ts.gaussian(0, biased_variance),
)

# A stiffer well contracts more and spreads less, so the Gaussian's constants are upper bounds.
target = ts.Measure(soft_well)
on_soft_well = hmc(soft_well, LEAPS).claim(exc=np.cos(angle), poincare=step_variance)

# Without an accept/reject step the target is not preserved; the report gives the bias.
on_soft_well.claim(invariant=target, expect="falsified")

# One leap is a Langevin step, and the accept/reject step removes its bias.
one_leap = hmc(soft_well, 1).claim(same_as=ts.ula(soft_well, STEP**2 / 2))
adjusted = ts.metropolis(one_leap, target).claim(invariant=target)
