"""The proximal sampler on a mixture of two Gaussians in the plane.

Check the claims with:  pytest --twoscale examples/mixture_kernels.py
"""

import autograd.numpy as np

import twoscale_check as ts

STEP = 0.5
MODE = np.array([1.2, 0.9])


def mixture(x):
    """Equal parts of N(MODE, I) and N(-MODE, I)."""
    return -np.logaddexp(-np.sum((x - MODE) ** 2) / 2, -np.sum((x + MODE) ** 2) / 2)


# The backward half is again a mixture, of two Gaussians with this variance and a fixed gap.
variance = STEP / (1 + STEP)
half_gap = variance * np.linalg.norm(MODE)
# It is widest where both weigh the same, and there its score (x - mean) / STEP varies most.
fisher = np.sqrt(variance + half_gap**2) / STEP

backward = ts.proximal_backward(mixture, STEP, dim=2).claim(var=fisher)

# Within one mode the backward half contracts by variance / STEP. Between the modes it expands.
backward.claim(exc=variance / STEP, expect="falsified", name="backward_as_if_one_mode")

# So does a whole step, although the target's modes are only three deviations apart.
sampler = ts.proximal_sampler(mixture, STEP, dim=2, y_range=(-3, 3))
sampler.claim(exc=1.0, expect="falsified", name="sampler_contracts")
sampler.claim(exc=1.2)
