"""A 2-D Poincaré constant to 1e-5, against P4 finite elements with shift-invert Lanczos.

Our time runs from the bare one-point potential. The peer gets a vectorised potential and a tight
box, and refines its mesh until two answers agree. Run with one thread:

    OMP_NUM_THREADS=1 python benchmarks/poincare_2d.py [seed]
"""

import sys
import time

import autograd.numpy as np
import numpy as onp
from scipy.sparse.linalg import eigsh
from skfem import Basis, BilinearForm, ElementTriP4, MeshTri
from skfem.helpers import dot, grad

import twoscale_check as ts

TOLERANCE = 1e-5
DEPTH = 20.0
"""The peer's box holds the points where the density is above exp(-this) of its peak."""
MESHES = (6, 9, 13, 19, 28, 42, 63)


def potentials(random):
    """Functions of two coordinates, which work on numbers and on arrays alike."""
    a, b, c = random.uniform(0.7, 1.3, 3)
    rows, signs = random.standard_normal((12, 2)), random.choice([-1.0, 1.0], 12)
    return {
        "correlated Gaussian": lambda u, v: a * u**2 + b * v**2 + 0.9 * u * v,
        "coupled quartic": lambda u, v: (u**2 + a * v**2) ** 2 / 4 + b * u * v + u**2 / 2,
        "sheared double well": lambda u, v: 2 * a * (u**2 - 1) ** 2 + (v - b * u / 2) ** 2,
        "four wells": lambda u, v: a * (u**2 - 1) ** 2 + b * (v**2 - 1) ** 2 + c * u * v / 2,
        "mild banana": lambda u, v: u**2 / 2 + (v - 0.15 * a * u**2) ** 2 / 2,
        "sine valley": lambda u, v: a * u**2 / 2 + b * (v - np.sin(u)) ** 2,
        "tilted ring": lambda u, v: a * (u**2 + v**2 - 3) ** 2 / 4 + c * u / 3,
        "two Gaussians": lambda u, v: (
            -np.logaddexp(-((u - a) ** 2 + v**2) / 2, -((u + 2 * b) ** 2 + (v - c) ** 2) / 1.5)
        ),
        "egg crate": lambda u, v: (u**2 + a * v**2) / 2 + np.cos(2 * u) / 2 + np.sin(b * v + u) / 2,
        "logistic posterior": lambda u, v: (
            (u**2 + v**2) / 2
            + sum(
                np.logaddexp(0, s * (p * u + q * v)) for (p, q), s in zip(rows, signs, strict=True)
            )
        ),
    }


def tight_box(potential):
    grid = onp.stack(onp.meshgrid(*[onp.linspace(-20, 20, 401)] * 2))
    values = potential(*grid)
    kept = grid[:, values < values.min() + DEPTH]
    return onp.column_stack([kept.min(axis=1), kept.max(axis=1)])


def finite_elements(potential, box, cells):
    basis = Basis(
        MeshTri.init_tensor(*(onp.linspace(*ends, cells + 1) for ends in box)), ElementTriP4()
    )
    values = potential(*basis.global_coordinates().value)
    density = onp.exp(-onp.minimum(values - values.min(), 60.0))
    stiffness = BilinearForm(lambda f, g, w: dot(grad(f), grad(g)) * w.p).assemble(basis, p=density)
    mass = BilinearForm(lambda f, g, w: f * g * w.p).assemble(basis, p=density)
    return 1 / eigsh(stiffness, 2, mass, sigma=-0.01, tol=1e-8, return_eigenvectors=False).max()


def peer(potential, box):
    last = 0.0
    for cells in MESHES:
        value = finite_elements(potential, box, cells)
        if abs(value - last) < TOLERANCE * value:
            break
        last = value
    return value


def ours(potential):
    return ts.poincare_constant(ts.Measure(lambda x: potential(x[0], x[1]), dim=2)).value


def timed(solve, *arguments):
    times = []
    for _ in range(3):
        start = time.process_time()
        value = solve(*arguments)
        times.append(time.process_time() - start)
    return value, 1e3 * min(times)


def main(seed=0):
    print("| Potential | Constant | Ours, ms | Peer, ms | Speed-up | Difference |")
    print("|---|---|---|---|---|---|")
    gains = []
    for name, potential in potentials(onp.random.default_rng(seed)).items():
        value, our_time = timed(ours, potential)
        other, peer_time = timed(peer, potential, tight_box(potential))
        gains.append(peer_time / our_time)
        print(
            f"| {name} | {value:.6g} | {our_time:.0f} | {peer_time:.0f} | {gains[-1]:.1f} "
            f"| {value / other - 1:.0e} |"
        )
    print(f"\nGeometric mean of the speed-ups: {onp.exp(onp.log(gains).mean()):.1f}")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
