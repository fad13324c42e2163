"""`from tirc.script import tir as T`

Python runs only a kernel's decorator and annotations. tirc reads the body from its source.
"""

import sys
from collections.abc import Callable
from typing import Any, overload

from .. import _native
from .._native import PrimFunc
from ._capture import Definition

_DECLARATIONS = {"Buffer", "buffer", "Ptr", "handle", "var"}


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
        if name in _DECLARATIONS or not (arguments or keywords or name == "undef"):
            return _Declaration(self._path)
        return _native.symbol(self._path)(*arguments, **keywords)

    def __getitem__(self, arguments: object) -> "_Declaration":
        return _Declaration(self._path)

    def __repr__(self) -> str:
        return self._path


class _Declaration:
    """Stands in an annotation, which the reader evaluates again for itself."""

    def __init__(self, path: str) -> None:
        self._path = path

    def __repr__(self) -> str:
        return f"{self._path}(...)"


def __getattr__(name: str) -> Any:
    return getattr(_Name("T"), name)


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
