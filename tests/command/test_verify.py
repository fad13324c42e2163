"""`tirc verify` on schedules. tests/compiler has the wrong kernels that it must catch."""

import numpy as np
import pytest
from support import GATHER, MATMUL, PACKING, SCALE, SCHEDULE, kernel, refused, tirc, write


def test_a_small_kernel_is_compared_whole_and_a_large_one_on_a_sample():
    write("k.tir", MATMUL + SCHEDULE)
    assert "all 240 output values" in tirc("verify", "k.tir")
    assert "a sample of" in tirc("verify", "k.tir", "-DM=500", "-DN=500", "-DK=500", "--effort", "0.1")


def test_sizes_that_are_left_out_are_chosen_and_reported():
    assert "n = 37" in tirc("verify", write("k.tir", SCALE))
    assert "all 10 output values" in tirc("verify", "k.tir", "--arg", "n=5")


@pytest.mark.parametrize("buffer", ["A", "C"])
@pytest.mark.parametrize("pad", ["0.0", "T.undef()", "lambda a, b, c: T.float32(a + c)"])
def test_parameters_are_converted_through_their_layouts(buffer, pad):
    step = f"sch.transform_layout('C', '{buffer}', lambda i, j: (j // 8, i, j % 8), pad_value={pad})"
    assert "all 240" in tirc("verify", write("k.tir", MATMUL), "-e", step)


def test_constant_operands():
    assert "all 240" in tirc("verify", write("k.tir", MATMUL + PACKING), "--const", "B")


@pytest.mark.parametrize("index", ["J[i]", "J[i] * 3 + i"])
def test_gather_indices_stay_in_range(index):
    assert "all 4" in tirc("verify", write("k.tir", GATHER.replace("J[i]", index)))


def test_given_inputs_are_used():
    np.save("j.npy", np.int32([0, 1, 2, 10]))
    refused("out-of-range", "verify", write("k.tir", GATHER), "--in", "J=j.npy")


def test_a_function_that_gives_nan_gets_positive_inputs_too():
    body = "Y[0] = T.float32(0)\nfor i in range(50):\n    Y[0] = Y[0] + T.log(X[i])"
    summary = tirc("verify", write("k.tir", kernel("X: T.Buffer((50,)), Y: T.Buffer((1,))", body)))
    assert "2 sets of inputs" in summary
    assert "NaN" not in summary


def test_a_size_that_breaks_an_assumption_is_named():
    write("k.tir", SCALE.replace("    for i", "    T.assume(n % 4 == 0)\n    for i"))
    assert "--arg n=" in refused("kernel-failed", "verify", "k.tir")
    assert tirc("verify", "k.tir", "--arg", "n=8").startswith("ok")
