"""`from tirc.script import tirx as T`, under the name that TVM has used since 0.24."""

from .tir import __getattr__, inline, macro, prim_func

__all__ = ["__getattr__", "inline", "macro", "prim_func"]
