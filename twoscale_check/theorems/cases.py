"""Objects from which the fixed examples of the true statements are built."""

import math

import numpy as np

import twoscale_strategies as tst

ORIGIN, UNIT = np.zeros(1), np.ones(1)

IDENTITY = tst.Ridge("linear")
EXPONENTIAL = tst.Exp(IDENTITY)
SIGN = tst.Ridge("tanh", width=1e-4)
FAINT_SIGN = 1e-4 * tst.Ridge("tanh")
WELL = tst.Quadratic()

NORMAL, SHIFTED, NEARBY = (tst.Normal(mean, 1.0) for mean in (0.0, 1.0, 0.01))
NARROW = tst.Normal(0.0, 1e-4)
CONDITIONED = (tst.Gibbs(WELL, (0.0, math.inf)), tst.Gibbs(WELL))
TWO_LEVELS = (tst.Gibbs(WELL + 0.01 * SIGN), tst.Gibbs(WELL))

AUTOREGRESSION = tst.Linear(0.5, 0.75)
"""Its stationary law is NORMAL."""

CORNER = tst.Ridge("logcosh", centre=0.5)
BIMODAL = tst.NormalMixture([1.0, 2.0], [-1.0, 2.0], [0.5, 0.3])
LANGEVIN = tst.ULA(WELL + CORNER, 0.4)
FAR_FROM_GAUSSIAN = dict(kernel=LANGEVIN, rho=BIMODAL, f=CORNER)
