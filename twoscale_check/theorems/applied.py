"""The true and corrected statements of the paper, applied to a user's kernel.

A measured constant may be only a lower bound, so nothing here can be falsified.
"""

import inspect
import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial, wraps
from typing import Any

import numpy as np

from ..errors import DefinitionError, Inconclusive
from ..evaluation import OutOfTime, time_budget, time_left
from ..kernels.composed import ComposedKernel
from ..kernels.forms import gaussian_form
from ..kernels.kernel import Kernel
from ..kernels.metropolis import MetropolisKernel
from ..search.conjecture import run_conjecture
from ..search.faults import with_fault
from ..search.result import Check, Result
from ..settings import current_settings, using
from .catalogue import STATEMENTS
from .measured import Measured
from .statement import Statement

SECONDS = {"quick": 4.0, "default": 8.0, "thorough": 200.0}
"""The processor time after which a kernel's remaining statements are left unchecked."""
PATIENCE = 2.0
MAX_DIM = 5
JOINT_STATEMENTS = ("thm-3.1", "prop-5.2")
POINTWISE_BUDGET = 0.012
MIXING_BUDGET = 0.004
"""As multiples of a conjecture's. A statement about a mixing measure costs far more."""
SLOW_SHARE = 0.3
"""Of those, for a kernel that is not Gaussian, on the line and evaluated in batches."""


class NotApplicable(Exception):
    """The kernel does not meet a statement's hypotheses."""


def kernel_checks(kernel: Kernel) -> Sequence[Check]:
    """One check for each statement that speaks of an arbitrary kernel."""
    application = _Application(kernel)
    statements = [statement for statement in STATEMENTS.values() if "kernel" in statement.over]
    statements.sort(key=partial(_cost, dim=kernel.dim))
    return [Check(found.id, partial(application.check, found)) for found in statements]


def _cost(statement: Statement, dim: int) -> tuple[float, ...]:
    """Cheap statements go first, in case the time runs out. On the line they have large budgets."""
    # In more dimensions a mixture needs its density, which costs more than the joint law.
    effort = -statement.budget if dim == 1 else statement.id.startswith("thm-3.2")
    return _is_chain(statement), _mixes(statement), effort, len(statement.constants)


def _is_chain(statement: Statement) -> bool:
    return "burn_in" in statement.over


def _mixes(statement: Statement) -> bool:
    return any(name.startswith("rho") for name in statement.over)


class _Application:
    """What the checks of one kernel share: its constants and its allowance of time."""

    def __init__(self, kernel: Kernel) -> None:
        self.kernel, self.measured, self.spent = kernel, Measured(kernel), 0.0

    def check(self, statement: Statement) -> Result:
        start, result = time.process_time(), Result("not_applicable")
        try:
            self._require_setting(statement)
            result = self._in_time(statement)
        except (NotApplicable, DefinitionError) as obstacle:
            result = replace(result, reason=str(obstacle))
        except Exception as error:
            result = with_fault(result, error)
        self.spent += time.process_time() - start
        # A fault in the kernel itself is reported by its own items, and once is enough.
        return replace(
            result,
            verdict="inconclusive" if result.verdict == "error" else result.verdict,
            inequality=(statement.correction or statement).formula,
            statement=statement.id,
            form=statement.forms[-1],
            dim=self.kernel.dim,
            details={"place": statement.place, **result.details},
        )

    def _in_time(self, statement: Statement) -> Result:
        """The allowance is processor time. The clock, which also counts waiting, gets more."""
        seconds = SECONDS[current_settings().effort]
        if self.spent < seconds:
            with time_budget(PATIENCE * seconds - self.spent), suppress(OutOfTime):
                result = self._verdict(statement)
                if result.verdict != "inconclusive" or time_left() > 0:
                    return result
        self.spent = math.inf
        raise Inconclusive(
            f"this kernel has used its {seconds:g} s for the paper's statements; "
            "--twoscale-effort thorough allows more"
        )

    def _require_setting(self, statement: Statement) -> None:
        """The hypotheses that can be read off the kernel, and the limits of the numerics."""
        kernel = self.kernel
        if kernel.y_dim != kernel.dim:
            raise NotApplicable("the paper takes x and y in the same space")
        (low, high), (y_low, y_high) = kernel.support.T, kernel.y_range.T
        if _is_chain(statement) and ((low < y_low) | (high > y_high)).any():
            raise NotApplicable("the chain leaves y_range, outside which its constants are unknown")
        if "shift" in statement.over and np.isfinite(kernel.y_range).any():
            raise NotApplicable("its coupling moves y out of y_range")
        if isinstance(kernel, MetropolisKernel):
            raise NotApplicable("a Metropolis kernel has no density, which the paper assumes")
        # Asking for the potential is how a kernel without a density says so.
        kernel.potential  # noqa: B018
        if (
            isinstance(kernel, ComposedKernel)
            and statement.id.startswith(JOINT_STATEMENTS)
            and gaussian_form(kernel) is None
            and current_settings().effort != "thorough"
        ):
            raise Inconclusive(
                "the joint law of a step in two halves needs a table for each y, which is slow; "
                "--twoscale-effort thorough evaluates it"
            )
        most = MAX_DIM if statement.id.startswith("thm-3") else max(statement.dims)
        if kernel.dim > most:
            raise Inconclusive(f"this statement is evaluated only up to dimension {most}")

    def _verdict(self, statement: Statement) -> Result:
        result = self._search(statement)
        if result.verdict == "falsified" and statement.constants:
            self.measured.again(statement.constants)
            result = self._search(statement)
        if "ts.assume" in result.reason:  # That advice is for the author of a conjecture.
            raise Inconclusive("no example could be evaluated for this kernel")
        if result.verdict != "falsified":
            return result
        cause = (
            "the measured constants are still too small after a second measurement"
            if statement.constants
            else "the kernel is probably less regular in y than the paper assumes"
        )
        reason = f"an example exceeds the bound, but the statement is proved: {cause}"
        return Result("inconclusive", reason=reason, worst=result.worst, details=result.details)

    def _search(self, statement: Statement) -> Result:
        form, constants = statement.forms[-1], self._constants(statement)
        options: dict[str, Any] = {"corrected": True} if statement.correction else {}
        body = partial(statement, kernel=self.kernel, **constants, **options)
        strategies = self.measured.confined(statement.strategies(self.kernel.dim, form))
        with using(replace(current_settings(), certify=False, scripts=False, plots=False)):
            result = run_conjecture(
                wraps(statement.body)(body),
                strategies,
                budget=self._budget(statement),
                polish=0,
            )
        measured = ", ".join(f"{kind} = {value:.6g}" for kind, value in constants.items())
        details = {"measured": measured or "no constant is needed", "y": self.measured.region}
        return replace(result, location="", details=details | result.details)

    def _budget(self, statement: Statement) -> float:
        gaussian = gaussian_form(self.kernel)
        is_fast = gaussian is not None and gaussian.dim == 1 and gaussian.mean.batched
        budget = MIXING_BUDGET if _mixes(statement) else POINTWISE_BUDGET
        return budget if is_fast else SLOW_SHARE * budget

    def _constants(self, statement: Statement) -> dict[str, float]:
        """A parameter with a default only improves the bound, and may be infinite."""
        parameters, constants = inspect.signature(statement.body).parameters, {}
        for kind in statement.constants:
            constants[kind] = value = self.measured.constant(kind)
            if value == math.inf and parameters[kind].default is inspect.Parameter.empty:
                raise NotApplicable(f"it needs a finite {kind} constant, and this kernel has none")
            if kind == "exc" and value >= 1 and "L̄ < 1" in statement.hypotheses:
                raise NotApplicable(f"it needs exc < 1, and this kernel has exc = {value:.6g}")
        return constants
