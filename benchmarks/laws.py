"""Are the stated errors honest? Each quantity is computed in two ways on drawn examples."""

import time

import autograd.numpy as np
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

import twoscale_check as ts
import twoscale_strategies as tst
from twoscale_check.evaluation import independently

EXAMPLES = 60
WRITTEN_XLOGX = ts.Phi(lambda t: t * np.log(t), (0, None))


def twice(quantity):
    """On the usual rule and on the one that confirms a counterexample."""

    def both(*arguments):
        first = quantity(*arguments)
        with independently():
            return first, quantity(*arguments)

    return both


def mixture_and_joint(kernel, rho, f):
    return kernel.mixture(rho).variance(f), kernel.joint(rho).variance(lambda xy: f(xy[:1]))


def one_more_step(kernel, f):
    limit = kernel.stationary()
    return limit.expect(f), kernel.mixture(limit).expect(f)


def either_order(a, b, f):
    return ts.convolve(a, b).expect(f), ts.convolve(b, a).expect(f)


PAIR = tst.measures(), tst.measures()
COMPARISONS = {
    "tv, on two rules": (twice(ts.tv), PAIR),
    "Rényi of order 2, on two rules": (twice(lambda a, b: ts.renyi(a, b, 2)), PAIR),
    "Fisher, on two rules": (twice(ts.fisher), PAIR),
    "W1, both ways round": (lambda a, b: (ts.w1(a, b), ts.w1(b, a)), PAIR),
    "W2, on two rules": (twice(ts.w2), PAIR),
    "KL, and t log t as a user's Φ": (
        lambda a, b: (ts.kl(a, b), ts.f_divergence(a, b, WRITTEN_XLOGX)),
        PAIR,
    ),
    "entropy, on two rules": (
        twice(lambda m, phi, f: m.phi_entropy(phi, f)),
        (tst.measures(), tst.phis(), tst.positive_functions()),
    ),
    "convolution, both ways round": (either_order, (*PAIR, tst.bounded_functions())),
    "mixture against joint": (
        mixture_and_joint,
        (tst.kernels(), tst.measures(), tst.lipschitz_functions()),
    ),
    "stationary law against one more step": (
        one_more_step,
        (tst.kernels(max_exc=0.9), tst.lipschitz_functions()),
    ),
}


def campaign(compare, strategies):
    """The examples on which the two ways agree, contradict each other, or give no answer."""
    outcomes = {"agree": [], "contradict": [], "undecided": []}

    @seed(1)
    @settings(
        max_examples=EXAMPLES,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(st.tuples(*strategies))
    def run(arguments):
        try:
            first, second = found = compare(*arguments)
        except ts.Inconclusive as reason:
            outcomes["undecided"].append((arguments, reason))
            return
        apart = first.lower > second.upper or second.lower > first.upper
        verdict = "undecided" if first.doubt or second.doubt else "contradict" if apart else "agree"
        outcomes[verdict].append((arguments, found))

    run()
    return outcomes


def main():
    print("| Comparison | Agree | Contradict | Undecided | ms for both |")
    print("|---|---|---|---|---|")
    for name, comparison in COMPARISONS.items():
        start = time.process_time()
        counts = [len(examples) for examples in campaign(*comparison).values()]
        cost = 1e3 * (time.process_time() - start) / sum(counts)
        print(f"| {name} | {' | '.join(map(str, counts))} | {cost:.0f} |")


if __name__ == "__main__":
    main()
