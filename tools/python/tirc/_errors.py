"""Diagnostics as exceptions."""

from typing import Any


class Error(Exception):
    """A refusal. Its text is the whole diagnostic, `code` its stable name, and `message` its first line."""

    def __init__(self, text: str, code: str, message: str) -> None:
        super().__init__(text)
        self.code = code
        self.message = message

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.code, self.message)


class ParseError(Error):
    """The text is not a kernel that tirc reads."""


class ScheduleError(Error):
    """A step was refused, and changed nothing."""


class CompileError(Error):
    """The function cannot be lowered or run on the target."""


class ArgumentError(Error, ValueError, TypeError):
    """An array, a number or an option is not what the callee takes."""


class KernelError(Error):
    """The kernel failed while it ran."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


_BY_PHASE = {kind.__name__: kind for kind in (ParseError, ScheduleError, CompileError, ArgumentError)}
_BY_CODE = {"file-read": FileError, "file-write": FileError, "kernel-failed": KernelError}


def make_error(phase: str, text: str, code: str, message: str) -> Error:
    text = text.replace("with `--func`", "with `function=`")
    return (_BY_CODE.get(code) or _BY_PHASE[phase])(text.rstrip(), code, message)


def refusal(kind: type[Error], code: str, message: str) -> Error:
    return kind(f"error[{code}]: {message}", code, message)
