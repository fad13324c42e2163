"""The forms in which kernels and schedules may be given."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, Protocol, TypeAlias

from . import _native
from ._errors import ArgumentError, refusal
from ._foreign import is_tvm
from ._native import IRModule, PrimFunc


class Scriptable(Protocol):
    """A PrimFunc or an IRModule, tirc's or TVM's."""

    def script(self) -> str: ...


Source: TypeAlias = str | os.PathLike[str] | Scriptable


class TensorIntrin:
    """The intrinsics that `tensorize` finds by name in the schedules that are made from now on."""

    registered: ClassVar[dict[str, tuple[str, PrimFunc, PrimFunc]]] = {}

    @staticmethod
    def register(name: str, desc: Source, impl: Source, override: bool = False) -> None:
        if name in TensorIntrin.registered and not override:
            raise refusal(ArgumentError, "declared-twice", f'the intrinsic "{name}" is registered twice')
        TensorIntrin.registered[name] = name, parse(desc)[""], parse(impl)[""]


def parse(source: Source, defines: Mapping[str, object] | None = None) -> IRModule:
    """Reads TVMScript from text, a path, or TVM's objects. `defines` overrides constants at its top."""
    overrides = [(name, repr(v) if isinstance(v, str) else str(v)) for name, v in (defines or {}).items()]
    if isinstance(source, IRModule):
        if overrides:
            raise refusal(
                ArgumentError, "unknown-constant", "`defines` applies to text, not to a parsed kernel"
            )
        return source
    if isinstance(source, str) and "\n" in source:
        return _native.parse(("<text>", source), overrides, {})
    if isinstance(source, str | os.PathLike):
        return _native.parse((os.fspath(source), None), overrides, {})
    if is_tvm(source, "PrimFunc") or is_tvm(source, "IRModule"):
        return _native.parse(("<tvm>", source.script()), overrides, {})
    raise refusal(
        ArgumentError,
        "bad-argument",
        f"a kernel is text, a path, a PrimFunc or an IRModule, not an object of type {type(source).__name__}",
    )


def load(source: Source, defines: Mapping[str, object] | None = None) -> IRModule:
    """The module, ready to be scheduled."""
    module = parse(source, defines)
    intrinsics = list(TensorIntrin.registered.values())
    return _native.with_intrinsics(module, intrinsics) if intrinsics else module


def restore(text: str, stands_alone: bool) -> IRModule:
    return parse(text)[""] if stands_alone else parse(text)


def parameter_names(names: Iterable[str | int]) -> list[str]:
    """Names or positions; a string alone is one name."""
    return [names] if isinstance(names, str) else [str(name) for name in names]


def script_of(steps: Any) -> tuple[str, str | None]:
    """A name and the text of a trace or script, or its path alone."""
    if isinstance(steps, str):
        is_text = any(mark in steps for mark in "\n([") and not os.path.isfile(steps)
        return ("<schedule>", steps) if is_text else (steps, None)
    if isinstance(steps, os.PathLike):
        return os.fspath(steps), None
    if hasattr(steps, "as_json"):
        steps = steps.as_json()
    if isinstance(steps, list | tuple):
        # TVM's own JSON holds some numbers and lists as nodes.
        return "<trace>", json.dumps(
            steps, default=lambda node: node.value if hasattr(node, "value") else [*node]
        )
    raise refusal(
        ArgumentError,
        "bad-argument",
        f"a schedule is text, a path, a trace or a function, not an object of type {type(steps).__name__}",
    )
