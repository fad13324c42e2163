"""The interpreter against values that are written out here, or that NumPy computes."""

import numpy as np
import pytest
from support import GATHER, call, kernel, refused, write

LEAST = -(2**31)
NAN = float("nan")
INF = float("inf")


def interpret(text, **arrays):
    return call(text, "--target", "interp", "-s", "none", **arrays)


def elementwise(expression, a, b, result_type):
    types = {"A": a.dtype.name, "B": b.dtype.name, "C": result_type}
    parameters = ", ".join(f'{name}: T.Buffer(({len(a)},), "{dtype}")' for name, dtype in types.items())
    body = f"for i in range({len(a)}):\n    a = A[i]\n    b = B[i]\n    C[i] = {expression}"
    return interpret(kernel(parameters, body), A=a, B=b)["C"]


@pytest.mark.parametrize(
    ("expression", "types", "a", "b", "expected"),
    [
        ("a // b", "int32 int32", [-7, 7, 5, LEAST], [2, -2, 0, -1], [-4, -4, 0, LEAST]),
        ("a % b", "int32 int32", [-7, 7, 5, LEAST], [4, -4, 0, -1], [1, -1, 0, 0]),
        ("T.truncdiv(a, b) * 10 + T.truncmod(a, b)", "int32 int32", [-7, 3], [4, 0], [-13, 0]),
        ("a // b", "uint64 uint64", [2**64 - 1], [2], [2**63 - 1]),
        ("a * b", "int8 int8", [100, -128], [3, -1], [44, -128]),
        ("a << b", "int32 int32", [1, 1, 1], [31, 32, -1], [LEAST, 0, 0]),
        ("a >> b", "int8 int8", [-128, 127], [9, 9], [-1, 0]),
        ("a >> b", "uint16 uint16", [65535, 65535], [15, 16], [1, 0]),
        ("a < b", "uint64 bool", [2**63, 1], [1, 2**63], [False, True]),
        ("T.popcount(a) * 100 + T.clz(b)", "int32 int32", [-1, 5], [0, 1], [3232, 231]),
        ("T.q_multiply_shift(a, b, 31, -1)", "int32 int32", [10, -10], [2**30, 2**30], [3, -2]),
        ('T.Cast("int8", a)', "float32 int8", [300, -300, NAN, -1.9], [0] * 4, [127, -128, 0, -1]),
        ('T.Cast("uint64", a)', "float64 uint64", [INF, -1], [0, 0], [2**64 - 1, 0]),
        ('T.Cast("float32", a)', "int64 float32", [2**60 + 2**36 + 1], [0], [2.0**60 + 2.0**37]),
        (
            'T.reinterpret("uint32", T.reinterpret("float32", a))',
            "uint32 uint32",
            [0x7F800001],
            [0],
            [0x7F800001],
        ),
        ("T.min(a, b)", "float32 float32", [NAN, 1, NAN], [2, NAN, NAN], [2, 1, NAN]),
        ("T.round(a)", "float32 float32", [0.5, 1.5, -2.5], [0] * 3, [0, 2, -2]),
        ("a + b + b", "float16 float16", [2048, 65504, 6e-8], [1, 16, 6e-8], [2048, INF, 1.8e-7]),
    ],
)
def test_operators(expression, types, a, b, expected):
    operand, result = types.split()
    got = elementwise(expression, np.array(a, operand), np.array(b, operand), result)
    np.testing.assert_array_equal(got, np.array(expected, result))


@pytest.mark.parametrize(
    "name",
    ["exp", "exp2", "log", "log2", "log10", "log1p", "sqrt", "sin", "cos", "tan", "sinh", "cosh", "tanh"],
)
def test_maths(name):
    x = np.linspace(0.1, 5, 20)
    np.testing.assert_allclose(elementwise(f"T.{name}(a)", x, x, "float64"), getattr(np, name)(x), 1e-14)


def test_vectors_read_every_lane_before_they_write():
    body = "X[T.ramp(1, 1, 4)] = X[T.ramp(0, 1, 4)] * T.broadcast(2, 4) + X[T.ramp(5, -1, 4)]"
    result = interpret(kernel('X: T.Buffer((6,), "int32")', body), X=np.int32([1, 2, 3, 4, 5, 6]))
    assert result["X"].tolist() == [1, 8, 9, 10, 11, 6]


def test_views():
    body = """
        Bytes = T.decl_buffer((4,), "uint8", data=X.data, elem_offset=4)
        Bytes[1] = T.uint8(1)
        with T.block("window"):
            T.reads()
            T.writes(X[1:3, 2])
            pitch = T.int32()
            W = T.match_buffer(X[1:3, 2:4], (2, 2), "int32", strides=(pitch, 1), offset_factor=1)
            W[1, 0] = pitch * 100 + W.elem_offset
    """
    result = interpret(kernel('X: T.Buffer((3, 4), "int32")', body))
    assert result["X"].tolist() == [[0, 256, 0, 0], [0, 0, 0, 0], [0, 0, 406, 0]]


def test_an_access_out_of_range_is_located():
    np.savez("in.npz", A=np.zeros(10, "float32"), J=np.int32([0, 1, -1, 3]))
    message = refused("out-of-range", "run", write("k.tir", GATHER), "--target", "interp", "--in", "in.npz")
    assert message.startswith("k.tir:4:16:")
    assert "`A[-1]`" in message


def test_unwritten_scratch_may_be_copied_but_not_used():
    body = """
        S = T.alloc_buffer((4,), "int32")
        Copy = T.alloc_buffer((4,), "int32")
        S[0] = 7
        for i in range(4):
            Copy[i] = S[i]
        X[0] = Copy[{}] + 1
    """
    assert interpret(kernel('X: T.Buffer((1,), "int32")', body.format(0)))["X"] == 8
    write("k.tir", kernel('X: T.Buffer((1,), "int32")', body.format(1)))
    message = refused("unwritten-read", "run", "k.tir", "--target", "interp", "-s", "none")
    assert message.startswith("k.tir:7:")
    assert "`S[1]`" in message


@pytest.mark.parametrize(
    ("code", "statement"),
    [
        ("kernel-failed", 'assert X[0] > 0, "reason"'),
        ("cannot-interpret", 'T.call_extern("int32", "reason")'),
    ],
)
def test_what_stops_a_run(code, statement):
    write("k.tir", kernel('X: T.Buffer((1,), "int32")', f"X[0] = 0\n{statement}"))
    assert "reason" in refused(code, "run", "k.tir", "--target", "interp", "-s", "none")
