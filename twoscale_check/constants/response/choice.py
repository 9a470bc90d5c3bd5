"""Which method suits a kernel. What several constants share is kept with the kernel."""

from collections.abc import Callable
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from ...arguments import Array
from ...evaluation import is_independent
from ...functions.base import Function
from ...kernels.gaussian import GaussianKernel
from ...kernels.kernel import Kernel
from ...settings import current_settings
from ..scan.terrain import Terrain
from .base import Norms, Response
from .line import LineResponse
from .recognise import NotGaussian, Vertex, gaussian_twin
from .stretching import Stretching
from .terrains import density_home, terrain_of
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
        return density_home(self.kernel)

    @cached_property
    def gaussian(self) -> GaussianKernel | None:
        """The kernel itself if it is Gaussian, or one that agrees with it wherever it was tried."""
        if isinstance(self.kernel, GaussianKernel):
            return self.kernel
        twin = gaussian_twin(self.kernel, Terrain(self.kernel.y_range, self._home, 1.0).centres[0])
        if twin is None:
            return None
        assert isinstance(twin.mean, Vertex)
        (path,) = terrain_of(twin, self._home).paths
        try:
            twin.mean.verify(path.at(np.concatenate(path.grids)[::4]))
        except NotGaussian:
            return None
        return twin

    @cached_property
    def terrain(self) -> Terrain:
        return terrain_of(self.gaussian or self.kernel, self._home)

    def response(self, kind: str, metric: Array | None) -> Response:
        method, subject = self._method(kind)
        key = (method, None if metric is None else metric.tobytes())
        return self.remember(key, lambda: method(subject, Norms(subject, metric), self.terrain))

    def _method(self, kind: str) -> tuple[type[Response], Kernel]:
        if self.gaussian is not None:
            if not isinstance(self.gaussian.cov, Function):
                return Translation, self.gaussian
            if kind != "speed":
                return Stretching, self.gaussian
        if self.kernel.dim == 1:
            return LineResponse, self.kernel
        from .space import SpaceResponse

        return SpaceResponse, self.kernel

    def run(self, task: Callable[[], T]) -> T:
        """Start again by the general method if the kernel turns out not to be Gaussian."""
        try:
            return task()
        except NotGaussian:
            vars(self).pop("terrain", None)
            self.gaussian, self._memory = None, {}
            return task()


def study_of(kernel: Kernel) -> Study:
    settings = current_settings()
    studies: dict[Any, Study] = vars(kernel).setdefault("_studies", {})
    return studies.setdefault((settings.effort, settings.seed, is_independent()), Study(kernel))
