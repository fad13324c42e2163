"""The slice operators' variants, packet counts, and objects in a program of the user's own."""

import json
import re
from pathlib import Path

import pytest
from support import ROOT, kernel, run, tirc, write

ELEMENTWISE = ROOT / "examples/hexagon/elementwise.tir"
CROUTON, PLAIN = "nhwc-8h2w32c2w-2d", "nhwc"
WHOLE, COLUMNS, CHANNELS, ROWS = (1, 16, 8, 64), (1, 1, 8, 1), (1, 1, 1, 64), (1, 16, 1, 64)


def packets(*arguments):
    return json.loads(tirc("bench", *arguments, "--json"))["packets"]


@pytest.mark.parametrize(
    ("op", "a_shape", "a_layout", "b_shape", "b_layout"),
    [
        ("add", (1, 56, 64, 128), CROUTON, (1, 1, 64, 1), PLAIN),
        ("subtract", WHOLE, PLAIN, WHOLE, CROUTON),
        ("multiply", WHOLE, PLAIN, WHOLE, PLAIN),
        ("subtract", COLUMNS, CROUTON, WHOLE, CROUTON),
        ("multiply", WHOLE, CROUTON, CHANNELS, PLAIN),
        ("add", WHOLE, PLAIN, CHANNELS, CROUTON),
        ("multiply", ROWS, PLAIN, COLUMNS, PLAIN),
        ("subtract", ROWS, CROUTON, COLUMNS, CROUTON),
        ("add", (1, 9, 7, 40), CROUTON, (1, 9, 7, 40), PLAIN),
    ],
)
def test_elementwise_variants_are_right_and_vectorized(op, a_shape, a_layout, b_shape, b_layout):
    constants = {"OP": op, "A_SHAPE": a_shape, "A_LAYOUT": a_layout, "B_SHAPE": b_shape, "B_LAYOUT": b_layout}
    options = [ELEMENTWISE, "--target", "hexagon-v68"]
    for name, value in constants.items():
        options += ["-D", f"{name}={value!r}"]
    tirc("verify", *options)
    tirc("build", *options, "-o", "k.s")
    assembly = Path("k.s").read_text()
    assert re.search(rf"= v{op[:3].replace('mul', 'mpy')}\(v\d+\.hf", assembly)
    assert not re.search(r"= sf|convert_", assembly)


def test_the_crouton_add_takes_few_packets_for_each_vector():
    vectors = 56 * 64 * 128 // 64
    assert packets(ELEMENTWISE, "--target", "hexagon-v68") <= 2.5 * vectors


# The bounds are those of the best schedules in Halide, but for the two that tirc beats by far.
@pytest.mark.parametrize(
    ("name", "options", "most"),
    [
        ("add_u8", [], 1117),
        ("conv3x3_u8", [], 75000),
        ("depthwise_u8", [], 21787),
        ("gaussian_u8", [], 3000),
        ("matmul_u8", [], 8767),
        ("matmul_u8", ["--const", "B"], 8767),
    ],
)
def test_auto_scheduled_kernels_stay_within_their_packets(name, options, most):
    arguments = [ROOT / f"tools/hexagon_packets/{name}.tir", "--target", "hexagon-v66", *options]
    tirc("verify", *arguments)
    assert packets(*arguments) <= most


PROGRAM = """\
#include "quantized_add.h"
#include "reverse.h"

_Alignas(128) static uint8_t chunks[3][8][2048], from[200064], to[200064];

static int firstFault(void) {
  uint8_t* tables[3][8];
  for (int i = 0; i < 24; ++i) tables[i / 8][i % 8] = chunks[i / 8][7 - i % 8];
  const uint8_t* const* a = (const uint8_t* const*)tables[0];
  const uint8_t* const* b = (const uint8_t* const*)tables[1];
  tables[0][5][9] = 128;
  if (quantized_add(a, b, tables[2]) != TIRC_OK || tables[2][5][9] != 77) return 1;
  tables[1][7] += 64;
  if (quantized_add(a, b, tables[2]) != TIRC_MISALIGNED) return 2;
  for (int call = 1; call <= 2; ++call) {
    from[3] = call;
    if (reverse(from, to) != TIRC_OK || to[199996] != call) return 3;
  }
  return 0;
}

void _start(void) { __asm__ volatile("r0 = %0; r6 = #94; trap0(#1)" : : "r"(firstFault()) : "r0", "r6"); }
"""


def test_objects_link_and_run_with_no_library():
    """The scratch buffer is too large for the stack, and the program has no `malloc`."""
    body = """
    S = T.alloc_buffer((200000,), "uint8")
    for i in range(200000):
        S[i] = A[i]
    for i in range(200000):
        B[i] = S[199999 - i]
    """
    write("reverse.tir", kernel('A: T.Buffer((200000,), "uint8"), B: T.Buffer((200000,), "uint8")', body))
    for source in [Path("reverse.tir"), ROOT / "examples/hexagon/quantized_add.tir"]:
        tirc("build", source, "--target", "hexagon-v66", "-o", f"{source.stem}.o")
    target = ["--target=hexagon-unknown-linux-musl", "-mv66", "-G0", "-ffreestanding"]
    run("clang-22", *target, "-O1", "-c", write("main.c", PROGRAM))
    run("ld.lld-22", "main.o", "reverse.o", "quantized_add.o", "-o", "main")
    run("qemu-hexagon", "main")
