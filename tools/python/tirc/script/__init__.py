"""TVMScript in Python files: `from tirc.script import tir as T` takes the place of TVM's import."""

from . import ir, tir, tirx
from .ir import ir_module

__all__ = ["ir", "ir_module", "tir", "tirx"]
