"""Finding the region of a density, in any dimension."""

from ..arguments import Array
from ..functions.base import Function
from .line import Line
from .region import Region


def locate(potential: Function, support: Array, near: tuple[float, float] | None = None) -> Region:
    """`near` = (centre, scale) spares the search in one dimension, for a potential of our own."""
    if len(support) == 1:
        return Line(potential, float(support[0, 0]), float(support[0, 1]), near)
    from .space import locate_in_space  # SciPy is slow to import, and the line needs none of it.

    return locate_in_space(potential, support)
