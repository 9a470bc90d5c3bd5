"""ULA on a Bayesian logistic regression: the largest step at which it contracts.

Find that step with:    python examples/logistic_kernels.py
Check the claims with:  pytest --twoscale examples/logistic_kernels.py
"""

import autograd.numpy as np
import numpy

import twoscale_check as ts

ROWS, PARAMETERS, PRIOR_VARIANCE = 500, 10, 4.0

random = numpy.random.default_rng(0)
features = random.standard_normal((ROWS, PARAMETERS))
labels = numpy.sign(features @ random.standard_normal(PARAMETERS) + random.logistic(size=ROWS))


def posterior(w):
    misfit = np.logaddexp(0.0, -labels * np.dot(features, w))
    return np.sum(misfit) + np.sum(w**2) / (2 * PRIOR_VARIANCE)


def largest_contracting_step():
    """A step that is far too long has Exc = step × (the largest curvature of V) - 1."""
    too_long = ts.exc_constant(ts.ula(posterior, step=1.0, dim=PARAMETERS))
    return 2 / (too_long.value + 1), too_long.at


# By hand: the Hessian is largest at w = 0, and falls to the prior's far from the data.
smoothness = numpy.linalg.norm(features, 2) ** 2 / 4 + 1 / PRIOR_VARIANCE
limit = 2 / smoothness

step = 0.99 * limit
just_below = ts.ula(posterior, step, dim=PARAMETERS).claim(curvature=step / PRIOR_VARIANCE)

# Near the posterior's mode this step still contracts. Near w = 0 it does not.
just_above = ts.ula(posterior, 1.01 * limit, dim=PARAMETERS)
just_above.claim(curvature=0.0, expect="falsified")

if __name__ == "__main__":
    found, where = largest_contracting_step()
    print(f"largest contracting step: {found:.9f} (by hand: {limit:.9f})")
    print(f"longer steps first fail at w = {where}")
