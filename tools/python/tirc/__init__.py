"""tirc, a tensor-IR schedule compiler.

kernel = tirc.compile("matmul.tir")
c = kernel(a, b)
"""

from . import script
from ._compile import auto_schedule, compile
from ._errors import (
    ArgumentError,
    CompileError,
    Error,
    FileError,
    KernelError,
    ParseError,
    ScheduleError,
)
from ._foreign import IndexMap
from ._native import (
    BijectiveLayout,
    BlockRV,
    ExprRV,
    IRModule,
    Kernel,
    Layout,
    LoopRV,
    Node,
    PrimFunc,
    relayout,
    structural_equal,
    targets,
)
from ._native import version as __version__
from ._schedule import Schedule, Trace
from ._sources import TensorIntrin, parse
from ._tune import Tuning, tune

SBlockRV = BlockRV

__all__ = [
    "ArgumentError",
    "BijectiveLayout",
    "BlockRV",
    "CompileError",
    "Error",
    "ExprRV",
    "FileError",
    "IRModule",
    "IndexMap",
    "Kernel",
    "KernelError",
    "Layout",
    "LoopRV",
    "Node",
    "ParseError",
    "PrimFunc",
    "SBlockRV",
    "Schedule",
    "ScheduleError",
    "TensorIntrin",
    "Trace",
    "Tuning",
    "__version__",
    "auto_schedule",
    "compile",
    "parse",
    "relayout",
    "script",
    "structural_equal",
    "targets",
    "tune",
]
