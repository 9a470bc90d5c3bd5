"""Which method suits a kernel. What several constants share is kept with the kernel."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ...arguments import Array
from ...errors import Inconclusive
from ...evaluation import is_independent
from ...functions.base import Function
from ...kernels.composed import ComposedKernel
from ...kernels.forms import gaussian_form
from ...kernels.gaussian import GaussianKernel
from ...kernels.kernel import Kernel
from ...kernels.metropolis import MetropolisKernel
from ...kernels.proximal import ProximalSampler
from ...kernels.step import StepKernel
from ...settings import current_settings
from ..scan.terrain import Terrain
from .atoms import AtomResponse
from .base import Norms, Response
from .line import GuidedSampler, LineResponse
from .monotone import MonotoneStep, is_monotone
from .recognise import Misrecognised, Recognised, additive_twin, gaussian_twin
from .space import SpaceResponse
from .step import StepResponse, require_density
from .stretching import Stretching
from .terrains import find_home, terrain_of
from .translation import Translation

T = TypeVar("T")


class Study:
    """One kernel's terrain, responses and finished searches."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel = kernel
        self._memory: dict[Any, Any] = {}

    def remember(self, key: Any, compute: Callable[[], T]) -> T:
        if key not in self._memory:
            self._memory[key] = compute()
        result: T = self._memory[key]
        return result

    @cached_property
    def _home(self) -> Array:
        return find_home(self.kernel)

    @cached_property
    def gaussian(self) -> GaussianKernel | None:
        """The kernel as a Gaussian one, if it is one wherever it was tried."""
        if isinstance(self.kernel, GaussianKernel | StepKernel | ComposedKernel):
            return gaussian_form(self.kernel)
        if isinstance(self.kernel, MetropolisKernel):
            return None
        start = Terrain(self.kernel.y_range, self._home, 1.0).centres[0]
        return self._verified(gaussian_twin(self.kernel, start))

    @cached_property
    def translated(self) -> GaussianKernel | None:
        """If the law only moves with y, a Gaussian kernel that moves in the same way."""
        if self.gaussian is not None:
            return None if isinstance(self.gaussian.cov, Function) else self.gaussian
        if isinstance(self.kernel, StepKernel):
            return self._verified(additive_twin(self.kernel, self._home))
        return None

    def _verified(self, twin: GaussianKernel | None) -> GaussianKernel | None:
        if twin is None or not isinstance(twin.mean, Recognised):
            return None
        (path,) = terrain_of(twin, self._home).paths
        try:
            twin.mean.verify(path.at(np.concatenate(path.grids)[::4]))
        except Misrecognised:
            return None
        return twin

    @cached_property
    def terrain(self) -> Terrain:
        if isinstance(self.kernel, ProximalSampler) and not (self.kernel.lattice or self.gaussian):
            raise Inconclusive(
                "beyond two dimensions the proximal sampler's constants need a quadratic "
                "potential; make the claim about ts.proximal_backward, its second half"
            )
        return terrain_of(self.gaussian or self.kernel, self._home)

    def response(self, kind: str, metric: Array | None) -> Response:
        method, subject = self._method(kind)
        key = (method, None if metric is None else metric.tobytes())
        return self.remember(key, lambda: method(subject, Norms(subject, metric), self.terrain))

    def _method(self, kind: str) -> tuple[type[Response], Kernel]:
        kernel, needs_density = self.kernel, kind in ("var", "mgf")
        if isinstance(kernel, MetropolisKernel) and kind == "speed":
            if kernel.dim > 1:
                raise Inconclusive("a Metropolis kernel's curvature is computed in one dimension")
            return AtomResponse, kernel
        if self.translated and (self.gaussian or not needs_density):
            return Translation, self.translated
        if self.gaussian and kind != "speed":
            return Stretching, self.gaussian
        if isinstance(kernel, StepKernel) and not self.gaussian:
            if self.remember("monotone", lambda: is_monotone(kernel, self.terrain)):
                return MonotoneStep, kernel
            if needs_density:
                require_density(kernel, self.terrain.centres[0])
            return StepResponse, kernel
        if isinstance(kernel, MetropolisKernel):
            require_density(kernel, self._home)
        if isinstance(kernel, ProximalSampler) and kernel.lattice:
            return (GuidedSampler, kernel) if kernel.dim == 1 else (SpaceResponse, kernel.lattice)
        return LineResponse if kernel.dim == 1 else SpaceResponse, self.gaussian or kernel

    def run(self, task: Callable[[], T]) -> T:
        """Start again by the general method if a recognised form fails at some y."""
        try:
            return task()
        except Misrecognised:
            vars(self).pop("terrain", None)
            self.gaussian, self.translated, self._memory = None, None, {}
            return task()


def study_of(kernel: Kernel) -> Study:
    settings = current_settings()
    studies: dict[Any, Study] = vars(kernel).setdefault("_studies", {})
    return studies.setdefault((settings.effort, settings.seed, is_independent()), Study(kernel))
