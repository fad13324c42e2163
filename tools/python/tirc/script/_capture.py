"""The source of a decorated function, with the values of the names that it uses."""

import contextlib
import inspect
import re
from collections import ChainMap
from collections.abc import Callable, Mapping
from types import FrameType
from typing import Any, TypeVar

from .. import _native
from .._errors import ParseError, refusal
from .._foreign import is_tvm

# Strings are searched too, since an annotation may be one. A name too many costs nothing.
_NAME = re.compile(r"(?<![.\w])[^\W\d]\w*")
_DECORATOR = "_tirc"


def _enclosing_scopes(function: Callable[..., Any], frame: FrameType | None) -> list[dict[str, Any]]:
    """A name that only annotations use is in no closure, but in the frame of a function around this one."""
    cells = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with contextlib.suppress(ValueError):
            cells[name] = cell.cell_contents
    scopes = [cells]
    while frame and frame.f_globals is function.__globals__:
        if function.__code__.co_qualname.startswith(frame.f_code.co_qualname + "."):
            scopes.append(frame.f_locals)
        frame = frame.f_back
    return [*scopes, function.__globals__]


class Declaration:
    """`T.int64()` or `T.Buffer(shape)`, which the reader evaluates again for itself.

    Python may compute with one in an annotation. The result has no `kind`, and is never used.
    """

    def __init__(
        self, kind: str = "", arguments: tuple[object, ...] = (), keywords: Mapping[str, object] | None = None
    ) -> None:
        self.kind = kind
        self.arguments = arguments, dict(keywords or {})

    def _combine(self, other: object) -> "Declaration":
        return Declaration()

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _combine
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = _combine


def _declaration(name: str, value: Any) -> Declaration | None:
    """For a symbolic size or a type that was made outside the kernel. A size is called as the kernel calls it."""
    if isinstance(value, TypeVar):
        return Declaration("Var", (name, "int64"))
    if is_tvm(value, "Var"):
        return Declaration(
            "Var", (name, str(value.ty if hasattr(value, "ty") else value.dtype).removeprefix("T."))
        )
    if not isinstance(value, Declaration) or not value.kind:
        return None
    positional, keywords = value.arguments
    if value.kind == "var":
        return Declaration("Var", (name, keywords.get("dtype") or positional[0]))
    return value if positional or keywords else Declaration("Var", (name, value.kind))


class Definition:
    """A kernel or a macro."""

    def __init__(
        self, function: Callable[..., Any], kind: str, options: Mapping[str, object], frame: FrameType
    ) -> None:
        self.name = function.__code__.co_name
        self.path = function.__code__.co_filename
        try:
            lines, first = inspect.getsourcelines(function.__code__)
        except OSError:
            message = f"Python has no source for `{self.name}`; put it in a file, or pass its text"
            raise refusal(ParseError, "file-read", message) from None
        start = next(number for number, line in enumerate(lines) if line.lstrip().startswith("def "))
        indent = lines[start][: lines[start].index("def ")]
        keywords = ", ".join(f"{name}={value!r}" for name, value in options.items())
        self.line = first + start - 1
        self.text = f"@{_DECORATOR}.{kind}({keywords})\n" + "".join(
            line.removeprefix(indent) for line in lines[start:]
        )
        scope = ChainMap(*_enclosing_scopes(function, frame))
        self.names = {name: scope[name] for name in _NAME.findall(self.text) if name in scope}
        self.names.pop(self.name, None)
        self.locals = {*function.__code__.co_varnames, *function.__code__.co_cellvars}

    def _append(self, text: str, names: dict[str, object], done: set["Definition"]) -> str:
        """Adds this definition, after the macros that it calls and on its own line if that is still free."""
        done.add(self)
        macros = {name: value for name, value in self.names.items() if isinstance(value, Definition)}
        for name, macro in sorted(macros.items(), key=lambda entry: entry[1].line):
            text = text if macro in done else macro._append(text, names, done)
            text += f"{name} = {macro.name}\n" if name != macro.name else ""
        for name, value in self.names.items():
            if name in macros or (name in self.locals and name in names):
                continue
            if name not in names and (declared := _declaration(name, value)):
                held = f"{_DECORATOR}_{name}"
                names[held] = declared.arguments
                text += f"{name} = {_DECORATOR}.{declared.kind}(*{held}[0], **{held}[1])\n"
            known = names.setdefault(name, value)
            if known is not value and repr(known) != repr(value):
                message = f"`{name}` means one thing in `{self.name}` and another in a macro beside it"
                raise refusal(ParseError, "declared-twice", message)
        return text + "\n" * (self.line - 1 - text.count("\n")) + self.text.rstrip() + "\n"

    def read(self) -> _native.PrimFunc:
        names: dict[str, object] = {_DECORATOR: _native.symbol("T")}
        text = self._append("", names, set())
        return _native.parse((self.path, text), [], names)[""]
