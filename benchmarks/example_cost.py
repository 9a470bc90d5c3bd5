"""The cost of one example of a conjecture: a fresh measure, a variance and an energy."""

import time

import autograd.numpy as np
from autograd import grad
from scipy.integrate import quad

import twoscale_check as ts
import twoscale_strategies as tst


def drawn(shift):
    V = tst.Quadratic(1.0, centre=shift) + tst.Ridge("logcosh")
    return V, tst.Ridge("tanh", centre=0.5)


def written(shift):
    return (
        lambda x: np.sum((x - shift) ** 2 / 2 + np.logaddexp(x, -x)),
        lambda x: np.tanh(x[0] - 0.5),
    )


def ours(V, f):
    measure = ts.Measure(V)
    return measure.variance(f).value, measure.energy(f).value


def with_quad(V, f):
    def integral(g):
        return quad(lambda t: g(x := np.array([t])) * np.exp(-V(x)), -np.inf, np.inf)[0]

    slope, mass = grad(f), integral(lambda x: 1.0)
    mean = integral(f) / mass
    return integral(lambda x: (f(x) - mean) ** 2) / mass, integral(
        lambda x: slope(x)[0] ** 2
    ) / mass


def cost(method, make, repeats):
    method(*make(-1.0))  # Imports are not part of an example.
    start = time.process_time()
    for shift in np.linspace(0, 1, repeats):
        answer = method(*make(shift))
    return (time.process_time() - start) / repeats, np.array(answer)


@np.errstate(over="ignore")
def main():
    print("| Functions | twoscale-check, ms | quad and autograd, ms | Ratio | Difference |")
    print("|---|---|---|---|---|")
    for name, make in (("drawn", drawn), ("written as lambdas", written)):
        (fast, answer), (slow, reference) = cost(ours, make, 200), cost(with_quad, make, 10)
        gap = np.abs(answer / reference - 1).max()
        print(f"| {name} | {1e3 * fast:.2f} | {1e3 * slow:.0f} | 1/{slow / fast:.0f} | {gap:.0e} |")


if __name__ == "__main__":
    main()
