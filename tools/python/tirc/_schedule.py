"""Schedules and their traces. The primitives are the extension module's methods."""

import json
import os
from collections.abc import Mapping
from typing import Any, Protocol, Self, TypeAlias

from . import _native
from ._sources import Source, load, script_of


class Recorded(Protocol):
    """A trace, tirc's or TVM's."""

    def as_json(self) -> Any: ...


Steps: TypeAlias = str | os.PathLike[str] | Recorded | list[Any]


class Schedule(_native.ScheduleBase):
    """Functions, and the steps that have been applied to them. A refused step changes nothing."""

    def __init__(
        self,
        mod: Source | _native.ScheduleBase,
        *,
        seed: int | None = None,
        defines: Mapping[str, object] | None = None,
        debug_mask: str | int = "none",
        error_render_level: str = "detail",
        enable_check: bool = True,
    ) -> None:
        """TVM's last three keywords change nothing: every step is checked, and explained in full."""
        if isinstance(mod, _native.ScheduleBase):
            super().__init__(mod)
        else:
            super().__init__(load(mod, defines))
        if seed is not None:
            self.seed(seed)

    def copy(self) -> Self:
        """An independent fork, in which the handles made so far still work."""
        return type(self)(self)

    def __copy__(self) -> Self:
        return self.copy()

    def __deepcopy__(self, memo: object) -> Self:
        return self.copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return _restore, (self._original, self._trace_text(False, None), self.func_working_on)

    @property
    def trace(self) -> "Trace":
        """The steps so far."""
        return Trace(self.copy())

    def apply(self, steps: Steps) -> None:
        """Runs a trace or a script. After a refusal, the schedule holds the steps that ran."""
        self._apply(*script_of(steps))

    def show(self) -> None:
        """Prints the functions and the trace."""
        print(self.mod, self.trace, sep="\n")


def _restore(module: _native.IRModule, trace: str, function: str | None) -> Schedule:
    schedule = Schedule(module)
    schedule.apply(trace)
    if function:
        schedule.work_on(function)
    return schedule


class Trace:
    """The steps of a schedule, in the forms that TVM reads and writes."""

    def __init__(self, schedule: Schedule) -> None:
        self._schedule = schedule

    def __len__(self) -> int:
        return self._schedule._steps

    def __repr__(self) -> str:
        return self.script()

    def script(self, dialect: str | None = None) -> str:
        """A function `apply_trace(sch)`, as this TVM release prints it."""
        return self._schedule._trace_text(True, dialect)

    def show(self) -> None:
        print(self)

    def as_json(self, *, dialect: str | None = None) -> Any:
        """`[instructions, decisions]`"""
        return json.loads(self._schedule._trace_text(False, dialect))

    def as_python(self) -> list[str]:
        """A line for each step."""
        return [line.strip() for line in self.script().splitlines() if "sch." in line]

    def apply_to_schedule(self, sch: Schedule, remove_postproc: bool = False) -> None:
        instructions, decisions = self.as_json()
        kinds = [instruction[0] for instruction in instructions]
        end = kinds.index("EnterPostproc") if remove_postproc and "EnterPostproc" in kinds else len(kinds)
        sch.apply([instructions[:end], [decision for decision in decisions if decision[0] < end]])

    @staticmethod
    def apply_json_to_schedule(json_obj: Any, sch: Schedule) -> None:
        sch.apply(json_obj)
