"""A copy of a user's function that sees recordable stand-ins for `math` and its like.

`math.exp`, `float`, `np.asarray`, `np.zeros` and SciPy's plain functions never ask a symbol what to
do. The copy has its own globals, so the user's function and the libraries stay as they are.
"""

import dis
import math
from collections.abc import Callable
from functools import partial
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
from scipy import special

from .graph import lift
from .lowering import rule_for
from .recorder import Path, Symbol

_LIBRARIES = ("math", "numpy", "scipy", "autograd")
_OURS = ("twoscale_check.", "twoscale_strategies.")
_ALLOCATORS = (np.zeros, np.ones, np.empty, np.full)
_SAME_NAME = "exp expm1 log1p log2 log10 sqrt cbrt sin cos tan sinh cosh tanh fabs floor ceil hypot"
_MATH: dict[Any, Callable[..., Any]] = {
    **{getattr(math, name): getattr(np, name) for name in _SAME_NAME.split()},
    **{
        getattr(math, f"a{f}"): getattr(np, f"arc{f}")
        for f in ("sin", "cos", "tan", "sinh", "tanh")
    },
    math.log: lambda a, base=None: np.log(a) if base is None else np.log(a) / np.log(base),
    math.pow: np.power,
    math.erf: special.erf,
    math.erfc: special.erfc,
    math.gamma: special.gamma,
    math.lgamma: special.gammaln,
}


def with_stand_ins(code: Callable[..., Any], *point: Symbol) -> Any:
    """Call `code` on symbols, with stand-ins for what it and its helpers refer to by name."""
    stand_ins = _StandIns(point[0].path)
    return (stand_ins.copy(code) if isinstance(code, FunctionType) else stand_ins.of(code))(*point)


class _Float(float):
    dtype = np.dtype(float)

    def __new__(cls, value: Any = 0.0) -> Any:
        return value.item() if isinstance(value, Symbol) else float(value)


class _StandIns:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._copies: dict[FunctionType, FunctionType] = {}

    def of(self, value: Any) -> Any:
        if isinstance(value, ModuleType):
            return _Proxy(value, self) if value.__name__.split(".")[0] in _LIBRARIES else value
        if type(value).__module__.startswith("scipy.stats"):
            return _Proxy(value, self)
        if isinstance(value, type | np.ufunc) or not callable(value):
            return value
        if isinstance(value, partial):
            return partial(self.of(value.func), *value.args, **value.keywords)
        home = str(getattr(value, "__module__", ""))
        if home.split(".")[0] in _LIBRARIES:
            return partial(self._call, value)
        if isinstance(value, FunctionType):
            return value if home.startswith(_OURS) else self.copy(value)
        if isinstance(value, MethodType):
            return MethodType(self.of(value.__func__), value.__self__)
        call = type(value).__call__
        return _Proxy(value, self) if isinstance(call, FunctionType) else value

    def copy(self, function: FunctionType) -> FunctionType:
        codes = _nested(function.__code__)
        if any(
            step.opname == "PUSH_EXC_INFO" for code in codes for step in dis.get_instructions(code)
        ):
            return function  # It catches exceptions, perhaps those that `math` raises.
        if function not in self._copies:
            scope = {"float": _Float, **function.__globals__}
            cells = tuple(CellType() for _ in function.__closure__ or ())
            copy = FunctionType(function.__code__, scope, None, function.__defaults__, cells)
            copy.__kwdefaults__, self._copies[function] = function.__kwdefaults__, copy
            for name in scope.keys() & {name for code in codes for name in code.co_names}:
                scope[name] = self.of(scope[name])
            for cell, original in zip(cells, function.__closure__ or (), strict=True):
                cell.cell_contents = self.of(original.cell_contents)
        return self._copies[function]

    def _call(self, function: Any, *args: Any, **kwargs: Any) -> Any:
        plain = getattr(function, "fun", function)  # What an autograd primitive wraps.
        if not _holds_symbol([*args, *kwargs.values()]):
            result = function(*args, **kwargs)
            writable = plain in _ALLOCATORS and result.dtype == float
            return self._path.symbol(lift(result)) if writable else self.of(result)
        if plain in _MATH:
            return _MATH[plain](*args, **kwargs).item()
        return (
            self._path.call(plain, args, kwargs) if rule_for(plain) else function(*args, **kwargs)
        )


class _Proxy:
    """A module or an object whose attributes have stand-ins."""

    def __init__(self, target: Any, stand_ins: _StandIns) -> None:
        self.__dict__.update(_target=target, _stand_ins=stand_ins)

    def __getattr__(self, name: str) -> Any:
        return self._stand_ins.of(getattr(self._target, name))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._stand_ins.of(self._target.__call__)(*args, **kwargs)


def _nested(code: CodeType) -> list[CodeType]:
    inner = (const for const in code.co_consts if isinstance(const, CodeType))
    return [code, *(found for const in inner for found in _nested(const))]


def _holds_symbol(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return any(map(_holds_symbol, value))
    return isinstance(value, Symbol)
