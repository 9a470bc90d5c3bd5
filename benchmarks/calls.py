"""The CPU time of each public call from bare one-point functions, in several dimensions."""

import time

import autograd.numpy as np
import scipy.stats

import twoscale_check as ts

DIMS = (1, 2, 3, 10)
STEP = 0.2


def potential(x):
    return np.sum(x**2 / 2 + np.logaddexp(x, -x / 2)) + np.sum(x) ** 2 / 8


def positive(x):
    return 2 + np.tanh(x[0] - x[-1] / 2)


def measure(dim, shift=0.0):
    return ts.Measure(lambda x: potential(x - shift), dim)


def ula(dim):
    return ts.ula(potential, STEP, dim)


def backward(dim):
    return ts.proximal_backward(potential, STEP, dim)


def coded(dim):
    def step(y, z):
        half = y + STEP**0.5 * z
        return half - STEP * np.tanh(half) - STEP * y

    return ts.Kernel.from_step(step, dim)


def between(divergence, *more):
    return lambda dim: divergence(measure(dim), measure(dim, 0.3), *more)


def start(dim):
    return ts.gaussian(np.ones(dim), 1.0)


CALLS = {
    "expect": lambda dim: measure(dim).expect(positive),
    "variance": lambda dim: measure(dim).variance(positive),
    "entropy": lambda dim: measure(dim).entropy(positive),
    "phi_entropy": lambda dim: measure(dim).phi_entropy(ts.power_phi(1.5), positive),
    "energy": lambda dim: measure(dim).energy(positive),
    "tv": between(ts.tv),
    "kl": between(ts.kl),
    "renyi": between(ts.renyi, 2),
    "fisher": between(ts.fisher),
    "f_divergence": between(ts.f_divergence, ts.SQUARE),
    "w1": between(ts.w1),
    "w2": between(ts.w2),
    "poincare_constant": lambda dim: ts.poincare_constant(measure(dim)),
    "log_sobolev_constant": lambda dim: ts.log_sobolev_constant(measure(dim)),
    "phi_sobolev_constant": lambda dim: ts.phi_sobolev_constant(measure(dim), ts.power_phi(1.5)),
    "exc_constant, ULA": lambda dim: ts.exc_constant(ula(dim)),
    "curvature, ULA": lambda dim: ts.curvature(ula(dim)),
    "exc_constant, sampler code": lambda dim: ts.exc_constant(coded(dim)),
    "exc_constant, general G": lambda dim: ts.exc_constant(backward(dim)),
    "exc_l1_constant, general G": lambda dim: ts.exc_l1_constant(backward(dim)),
    "var_constant, general G": lambda dim: ts.var_constant(backward(dim)),
    "mgf_constant, general G": lambda dim: ts.mgf_constant(backward(dim)),
    "curvature, general G": lambda dim: ts.curvature(backward(dim)),
    "poincare_constant, general G": lambda dim: ts.poincare_constant(backward(dim)),
    "log_sobolev_constant, general G": lambda dim: ts.log_sobolev_constant(backward(dim)),
    "curvature, MALA": lambda dim: ts.curvature(ts.metropolis(ula(dim), measure(dim))),
    "from_scipy, then expect": lambda dim: ts.from_scipy(
        scipy.stats.multivariate_t(np.zeros(dim), df=9)
    ).expect(positive),
    "product, then expect": lambda dim: ts.product(measure(dim), measure(1)).expect(positive),
    "convolve, then expect": lambda dim: ts.convolve(measure(dim), start(dim)).expect(positive),
    "mixture, then expect": lambda dim: ula(dim).mixture(measure(dim)).expect(positive),
    "joint, then expect": lambda dim: ula(dim).joint(measure(dim)).expect(positive),
    "iterate 10, then expect": lambda dim: ula(dim).iterate(start(dim), 10).expect(positive),
    "stationary, then expect": lambda dim: ula(dim).stationary().expect(positive),
    "plan": lambda dim: ts.plan(ula(dim), start(dim), 0.5, 0.95),
}


def milliseconds(call, dim):
    """The better of two runs, if they are short, since the first may import a library."""
    times = []
    while len(times) < 2 and sum(times) < 2:
        begin = time.process_time()
        try:
            call(dim)
        except (ts.Inconclusive, ValueError):
            return "refused"
        times.append(time.process_time() - begin)
    return f"{1e3 * min(times):,.{int(min(times) < 0.01)}f}"


def main():
    print(f"| Call, ms | {' | '.join(f'dim {dim}' for dim in DIMS)} |")
    print("|---" * (1 + len(DIMS)) + "|")
    for name, call in CALLS.items():
        print(f"| {name} | {' | '.join(milliseconds(call, dim) for dim in DIMS)} |", flush=True)


if __name__ == "__main__":
    main()
