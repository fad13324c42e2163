"""From a kernel to a callable."""

import os
from collections.abc import Callable, Iterable, Mapping

from . import _native
from ._errors import ArgumentError, refusal
from ._native import Kernel, PrimFunc
from ._schedule import Schedule, Steps
from ._sources import Source, load, parameter_names, script_of


def compile(
    source: Source | Schedule,
    schedule: Steps | Callable[[Schedule], object] | None = None,
    target: str = "host",
    *,
    function: str | None = None,
    threads: int = 0,
    constants: Mapping[str, object] | None = None,
    defines: Mapping[str, object] | None = None,
    db: str | os.PathLike[str] | None = None,
) -> Kernel:
    """Schedules and compiles a kernel.

    source: TVMScript text, a path, a PrimFunc or IRModule (tirc's or TVM's), or a Schedule as it stands.
    schedule: "auto", "none", a trace or script, or a function that takes a Schedule. The default is the
        file's own `def schedule(sch)` if it has one, and otherwise "auto".
    target: "host", one of `tirc.targets()`, or "interp" for the reference interpreter.
    function: which function of a module.
    threads: how many to plan for and run on; 0 leaves that to OpenMP.
    constants: arrays for the parameters that never change. They are copied and repacked, and left out of calls.
    defines: overrides for the constants at the top of the text.
    db: a tuning database, whose record of this kernel takes the place of "auto".
    """
    if isinstance(source, Schedule):
        function = function or source.func_working_on
        source, schedule = source.mod, "none" if schedule is None else schedule
    module = load(source, defines)
    if callable(schedule):
        scheduled = Schedule(module)
        if function:
            scheduled.work_on(function)
        schedule(scheduled)
        return compile(scheduled, None, target, threads=threads, constants=constants)
    choice = schedule if isinstance(schedule, str) and schedule in ("auto", "none") else None
    scripts = [] if choice or schedule is None else [script_of(schedule)]
    if constants and not isinstance(constants, Mapping):
        raise refusal(ArgumentError, "bad-argument", "`constants` takes a dict from names to arrays")
    arrays = {str(name): array for name, array in (constants or {}).items()}
    options = _native.Options(
        choice, scripts, function or "", target, threads, list(arrays), os.fspath(db or "")
    )
    return _native.compile(module, options, arrays)


def auto_schedule(
    source: Source,
    target: str = "host",
    *,
    function: str | None = None,
    threads: int = 0,
    constants: Iterable[str] = (),
    defines: Mapping[str, object] | None = None,
    db: str | os.PathLike[str] | None = None,
) -> Schedule:
    """The schedule that `compile` would choose, to be read, saved or taken further."""
    options = _native.Options(
        "auto", [], function or "", target, threads, parameter_names(constants), os.fspath(db or "")
    )
    return Schedule(_native.schedule(load(source, defines), options))


def restore(function: PrimFunc, target: str, threads: int, constants: dict[str, object]) -> Kernel:
    return compile(function, "none", target, threads=threads, constants=constants)
