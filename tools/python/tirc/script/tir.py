"""`from tirc.script import tir as T`

Python runs only a kernel's decorator and annotations. tirc reads the body from its source.
"""

import sys
from collections.abc import Callable
from typing import Any, overload

from .. import _native
from .._foreign import IndexMap
from .._native import PrimFunc
from .._schedule import Schedule
from .._sources import TensorIntrin
from ._capture import Declaration, Definition

_DECLARATIONS = {"Buffer", "buffer", "Ptr", "handle", "var", "Var", "SizeVar"}
# What TVM's traces and schedules take from its `tir` module.
_CLASSES = {"IndexMap": IndexMap, "Schedule": Schedule, "TensorIntrin": TensorIntrin, "PrimFunc": PrimFunc}


class _Name:
    """`T.name`, or a declaration that is made with it, such as `T.Buffer(shape)`."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __tirc_value__(self) -> object:
        return _native.symbol(self._path)

    def __getattr__(self, name: str) -> "_Name":
        if name.startswith("_"):
            raise AttributeError(name)
        return _Name(f"{self._path}.{name}")

    def __call__(self, *arguments: object, **keywords: object) -> Any:
        name = self._path.removeprefix("T.")
        if any(isinstance(argument, Declaration) for argument in arguments):
            return Declaration()
        if name in _DECLARATIONS or not (arguments or keywords or name == "undef"):
            return Declaration(name, arguments, keywords)
        return _native.symbol(self._path)(*arguments, **keywords)

    def __getitem__(self, arguments: object) -> Any:
        ends_in_type = isinstance(arguments, tuple) and len(arguments) == 2 and isinstance(arguments[1], str)
        return self(*arguments) if isinstance(arguments, tuple) and ends_in_type else self(arguments)

    def __repr__(self) -> str:
        return self._path


def __getattr__(name: str) -> Any:
    return _CLASSES.get(name) or getattr(_Name("T"), name)


@overload
def prim_func(function: Callable[..., Any], /) -> PrimFunc: ...
@overload
def prim_func(**options: object) -> Callable[[Callable[..., Any]], PrimFunc]: ...
def prim_func(function: Callable[..., Any] | None = None, /, **options: object) -> object:
    """Reads a function as a kernel, with the values that its names have now."""
    if function is None:
        return lambda function: Definition(function, "prim_func", options, sys._getframe(1)).read()
    return Definition(function, "prim_func", options, sys._getframe(1)).read()


def macro(function: Callable[..., Any] | None = None, /, **options: object) -> Any:
    """Marks a function whose statements a kernel takes in wherever it calls it."""
    if function is None:
        return lambda function: Definition(function, "macro", options, sys._getframe(1))
    return Definition(function, "macro", options, sys._getframe(1))


inline = macro
