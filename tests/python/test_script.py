"""Kernels that are written as Python functions."""

import math
import pickle
from collections import namedtuple
from types import SimpleNamespace
from typing import TypeVar

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import tirc
from tirc.script import ir as I
from tirc.script import tir as T
from tirc.script import tirx

WIDTH = 8
CONFIG = SimpleNamespace(bias=np.float32(1.5), tile=namedtuple("Tile", "rows columns")(2, 4))
A = i = "names that the kernels use for something else"


def squared(x):
    return T.max(x, 0) * x


@T.macro
def put(buffer, row, column, value):
    buffer[row, column] = value + CONFIG.bias


def make(rows, dtype):
    scale = math.sqrt(4)

    @T.prim_func
    def scaled(a: T.handle, B: T.Buffer((rows, WIDTH), dtype)) -> None:
        A = T.match_buffer(a, B.shape, B.dtype)
        for i, j in T.grid(B.shape[0], CONFIG.tile.rows * CONFIG.tile.columns):
            with T.block("B"):
                vi, vj = T.axis.remap("SS", [i, j])
                put(B, vi, vj, squared(A[vi, vj]) * scale)

    return scaled


@pytest.mark.parametrize("rows, dtype", [(3, "float32"), (np.int64(5), np.dtype("float64"))])
def test_a_kernel_takes_the_values_around_it(rows, dtype):
    function = pickle.loads(pickle.dumps(make(rows, dtype)))
    a = np.arange(-9, rows * 8 - 9, dtype=dtype).reshape(rows, 8)
    assert function.name == "scaled"
    assert_array_equal(tirc.compile(function)(a), np.maximum(a, 0) * a * 2 + 1.5, strict=True)


@pytest.mark.parametrize("size", [T.int32(), T.var("int64")])
def test_sizes_and_types_from_outside(size):
    Row = T.Buffer[(2,), "int32"]
    m = TypeVar("m")

    @T.prim_func
    def spread(A: T.Buffer((size,), "int32"), W: Row, B: T.Buffer((T.int64(2) * size + 1, m), "int32")):
        for i in range(size * 2):
            B[i, m - 1] = A[i // 2] * W[i % 2]

    result = tirc.compile(spread)(np.int32([1, 2]), np.int32([1, 10]), m=1)
    assert result.ravel().tolist() == [1, 10, 2, 20, 0]


def test_a_module():
    size = 4

    @I.ir_module
    class Module:
        @tirx.prim_func(s_tir=True)
        def up(A: tirx.Buffer((size,), "int32")):
            for i in range(size):
                with tirx.sblock("A"):
                    vi = tirx.axis.spatial(size, i)
                    A[vi] = vi

        @T.prim_func
        def down(A: "T.Buffer((size,), 'int32')"):
            for i in T.serial(size):
                A[i] = -i

    assert list(Module) == ["up", "down"]
    assert tirc.compile(Module, function="down")().tolist() == [0, -1, -2, -3]
    sch = tirc.Schedule(Module)
    sch.work_on("up")
    sch.split(sch.get_loops("A")[0], [2, 2])
    assert tirc.compile(sch)().tolist() == tirc.compile(Module["up"])().tolist() == [0, 1, 2, 3]


def test_an_error_points_into_this_file():
    with pytest.raises(tirc.ParseError) as caught:

        @T.prim_func
        def wrong(A: T.Buffer((4,), "float32")):
            A[0] = T.expp(A[1])

    line = caught.traceback[0].lineno + 3
    assert str(caught.value).startswith(f"{__file__}:{line}:")
    assert "did you mean" in str(caught.value)


def test_a_function_without_source_is_refused():
    with pytest.raises(tirc.Error, match="no source"):
        exec("@T.prim_func\ndef f(A: T.Buffer((4,))):\n    A[0] = 0", {"T": T})


def test_a_file_that_imports_tirc_is_read_as_text_too():
    text = """
from tirc.script import tir as TT

@TT.prim_func
def main(A: TT.Buffer((2,), "int32")):
    A[1] = 7
"""
    assert tirc.compile(text)().tolist() == [0, 7]


def test_a_registered_intrinsic():
    @T.prim_func
    def description(a: T.handle):
        A = T.match_buffer(a, (4,), "int32", offset_factor=1)
        with T.block("root"):
            T.writes(A[0:4])
            for i in range(4):
                with T.block("fill"):
                    vi = T.axis.spatial(4, i)
                    A[vi] = 3

    @T.prim_func
    def implementation(a: T.handle):
        A = T.match_buffer(a, (4,), "int32", offset_factor=1)
        with T.block("root"):
            T.writes(A[0:4])
            A[0:4] = T.Broadcast(3, 4)

    @T.prim_func
    def fill(A: T.Buffer((8,), "int32")):
        for i in range(8):
            with T.block("A"):
                vi = T.axis.spatial(8, i)
                A[vi] = 3

    tirc.TensorIntrin.register("fill4", description, implementation)
    try:
        sch = tirc.Schedule(fill)
        sch.tensorize(sch.split(sch.get_loops("A")[0], [2, 4])[1], "fill4")
        assert tirc.compile(pickle.loads(pickle.dumps(sch)))().tolist() == [3] * 8
        with pytest.raises(tirc.ArgumentError, match="twice"):
            tirc.TensorIntrin.register("fill4", description, implementation)
    finally:
        tirc.TensorIntrin.registered.clear()
