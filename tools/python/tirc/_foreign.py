"""What Python's and TVM's objects mean to tirc's evaluator. The extension module calls these."""

import inspect
import numbers
import types
from collections.abc import Callable
from typing import Any

from . import _native

_TVM_SEPARATOR = "axis_separator"


class IndexMap:
    """An index map with its inverse, as TVM's traces write one. A plain function does as well."""

    AXIS_SEPARATOR: Any = _native.symbol("T.IndexMap.AXIS_SEPARATOR")

    def __init__(self, function: Callable[..., Any], inverse: object = None) -> None:
        self.function = function
        self.inverse = inverse

    @staticmethod
    def from_func(
        mapping_function: Callable[..., Any],
        ndim: int | None = None,
        inverse_index_map: object = None,
        *,
        index_dtype: str | None = None,
    ) -> "IndexMap":
        """The number and type of the indices come from the buffer or block that the map is applied to."""
        return IndexMap(mapping_function, inverse_index_map)

    from_func_with_separators = from_func


def is_tvm(thing: object, kind: str) -> bool:
    """Whether `thing` is of TVM's class of this name, which tirc never imports."""
    return any(base.__name__ == kind and base.__module__.startswith("tvm") for base in type(thing).__mro__)


def _is_tvm_module(thing: object) -> bool:
    return isinstance(thing, types.ModuleType) and thing.__name__.split(".")[0] == "tvm"


def plain(thing: Any) -> object:
    """The same value in a type that the evaluator has, or else `thing` itself."""
    if isinstance(thing, types.ModuleType):
        is_script = _is_tvm_module(thing) or thing.__name__.startswith("tirc.script")
        return _native.symbol(thing.__name__) if is_script else thing
    if hasattr(type(thing), "__tirc_value__"):
        return thing.__tirc_value__()
    if is_tvm(thing, "IntImm") or is_tvm(thing, "FloatImm") or is_tvm(thing, "Call"):
        return _native.constant(str(thing))
    if isinstance(thing, numbers.Integral):
        return int(thing)
    if isinstance(thing, numbers.Real):
        return float(thing)
    if isinstance(thing, range) or is_tvm(thing, "Array"):
        return list(thing)
    if isinstance(thing, _native.BijectiveLayout):
        return str(thing)
    if any((base.__module__, base.__name__) == ("numpy", "dtype") for base in type(thing).__mro__):
        return str(thing)
    return thing


def spelling(thing: object) -> str | tuple[object, object] | None:
    """An index map as text, or as its function and inverse."""
    if isinstance(thing, IndexMap):
        return thing.function, thing.inverse
    return str(thing).replace("T.index_map(", "T.IndexMap.from_func(") if is_tvm(thing, "IndexMap") else None


def _with_own_library(function: Callable[..., Any]) -> Callable[..., Any]:
    """TVM's `T.min` and operators refuse tirc's indices, so the function sees tirc's `T` in its place."""
    if not isinstance(function, types.FunctionType):
        return function
    scope = function.__globals__
    replaced = {
        name: plain(scope[name]) for name in function.__code__.co_names if _is_tvm_module(scope.get(name))
    }
    if not replaced:
        return function
    copy = types.FunctionType(
        function.__code__, scope | replaced, None, function.__defaults__, function.__closure__
    )
    copy.__kwdefaults__ = function.__kwdefaults__
    return copy


def index_function(function: Callable[..., Any], name: str) -> tuple[Callable[..., Any], str]:
    """A function to be called `name`, and the text of a lambda that passes it the indices."""
    parameters, arguments = [], []
    for parameter in inspect.signature(function).parameters.values():
        if parameter.default is not parameter.empty or parameter.kind is parameter.VAR_KEYWORD:
            continue
        word = "*" * (parameter.kind is parameter.VAR_POSITIONAL) + parameter.name
        parameters.append(word)
        arguments.append(f"{word}={word}" if parameter.kind is parameter.KEYWORD_ONLY else word)
    adapted = _with_own_library(function)

    def call(*indices: object, **named: object) -> object:
        result = adapted(*indices, **named)
        if not isinstance(result, list | tuple):
            return result
        return [IndexMap.AXIS_SEPARATOR if isinstance(x, str) and x == _TVM_SEPARATOR else x for x in result]

    return call, f"lambda {', '.join(parameters)}: {name}({', '.join(arguments)})"
