"""Very large input is compiled or refused promptly, under a cap on processor time and memory."""

import ctypes
import mmap
import resource
from pathlib import Path

import numpy as np
import pytest
from support import kernel, refused, tirc, write

ARRAYS = 'A: T.Buffer((1 << 24,), "float32"), B: T.Buffer((1 << 24,), "float32")'


def capped():
    resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (20, 20))


def nest(headers, statement):
    return "".join(f"{' ' * depth}{line}\n" for depth, line in enumerate([*headers, statement]))


def chain(blocks, value):
    """Each block computes `value`, in which X is the element of the block before."""
    body = "".join(f"B{stage} = T.alloc_buffer((64,))\n" for stage in range(1, blocks))
    for stage in range(1, blocks + 1):
        store = f"v = T.axis.remap('S', [i]); B{stage}[v] = {value.replace('X', f'B{stage - 1}[v]')}"
        body += nest(["for i in range(64):", f"with T.block('B{stage}'):"], store)
    return kernel(f"B0: T.Buffer((64,)), B{blocks}: T.Buffer((64,))", body)


LARGE_BODIES = {
    "long unrolling": nest(["for i in T.unroll(60000):"], "B[i] = T.exp(A[i])"),
    "nested unrolling": nest(
        ["for i in T.unroll(4000):", "for j in T.unroll(4000):"], "B[i * 4000 + j] = A[i]"
    ),
    "a wide vector loop": nest(["for i in T.vectorized(1 << 24):"], "B[i] = T.exp(A[i])"),
    "many loops": nest(["for i in T.grid(*[1] * 1900):"], "B[0] = A[0]"),
    "bindings that double": "x0 = A[0]\n"
    + "".join(f"x{n + 1} = x{n} * x{n}\n" for n in range(1900))
    + "B[0] = x1900",
    "a long sum": "B[0] = " + " + ".join(f"A[{n}]" for n in range(900)),
}
REFUSED_BODIES = {
    "file size": "# " + "x" * (16 << 20) + "\nB[0] = A[0]",
    "brackets": "B[0] = " + "(" * 100_000 + "1.0" + ")" * 100_000,
    "indentation": nest(["if A[0] > 0.0:"] * 501, "B[0] = A[0]"),
    "operators": "B[0] = " + " + ".join(["A[0]"] * 5000),
    "loops": nest(["for i in T.grid(*[1] * 2001):"], "B[0] = A[0]"),
    "dimensions": "S = T.alloc_buffer([1] * 65)",
    "lanes": "B[T.Ramp(0, 1, 16385)] = A[T.Ramp(0, 1, 16385)]",
    "unrolling": nest(["for i in T.unroll(65537):"], "B[i] = A[i]"),
    "scratch": "S = T.alloc_buffer((1 << 30, 1 << 30))\nS[0, 0] = A[0]\n"
    "B[0] = S[T.Cast('int32', A[1]), T.Cast('int32', A[2])]",
}
REFUSED_SCRIPTS = {
    "an endless loop": (chain(2, "X"), "while True: sch"),
    "endless steps": (chain(2, "X"), "while True: sch.get_loops('B1')"),
    "endless recursion": (chain(2, "X"), "def again(sch): again(sch)\nagain(sch)"),
    "a string that doubles": (chain(2, "X"), "s = 'sch'\nwhile True: s = s + s"),
    "a long list": (chain(2, "X"), "sch.reorder(*[0] * 10**12)"),
    "endless splits": (chain(2, "X"), "while True: sch.split(sch.get_loops('B1')[-1], [None, 3])"),
    "endless blocks": (chain(2, "X"), "b = sch.get_block('B1')\nwhile True: b = sch.blockize([b])"),
    "endless copies": (chain(3990, "X"), "while True: sch.cache_read('B1', 0, 'local')"),
    "inlining that doubles": (chain(60, "X * X"), "for i in range(1, 60): sch.compute_inline(f'B{i}')"),
    "folding that doubles": (
        chain(60, "X * X"),
        "for i in range(2, 61): sch.reverse_compute_inline(f'B{i}')",
    ),
    "deep inlining": (chain(1000, "T.abs(X + 1.0)"), "for i in range(1, 1000): sch.compute_inline(f'B{i}')"),
}


@pytest.mark.parametrize("name", LARGE_BODIES)
def test_a_large_kernel_compiles(name):
    tirc("build", write("k.tir", kernel(ARRAYS, LARGE_BODIES[name])), "-o", "k.o", preexec_fn=capped)
    assert Path("k.o").read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize("name", REFUSED_BODIES)
def test_a_kernel_past_a_limit_is_refused(name):
    write("k.tir", kernel(ARRAYS, REFUSED_BODIES[name]))
    refused("too-large", "build", "k.tir", "-o", "k.o", preexec_fn=capped)


@pytest.mark.parametrize("name", REFUSED_SCRIPTS)
def test_a_script_past_a_limit_is_refused(name):
    text, script = REFUSED_SCRIPTS[name]
    refused("too-large", "schedule", write("k.tir", text), "-s", write("s.py", script), preexec_fn=capped)


@pytest.mark.parametrize(
    "trace",
    ["[" * 1_000_000, f'[[["Annotate", [{"[" * 500_000}{"]" * 500_000}], [], []]], []]'],
    ids=["open", "closed"],
)
def test_a_deep_trace_is_refused(trace):
    refused("bad-trace", "replay", write("k.tir", chain(2, "X")), write("t.json", trace), preexec_fn=capped)


@pytest.mark.parametrize(
    "schedule",
    [["-s", "none"], ["-s", "auto"], ["-e", "sch.parallel(sch.fuse(*sch.get_loops('B')))"]],
    ids=["none", "auto", "fused"],
)
@pytest.mark.parametrize("is_symbolic", [False, True])
def test_int32_indices_reach_beyond_2_to_the_32_elements(schedule, is_symbolic):
    rows, columns = 4100, 1 << 20
    body = f"""
        n, m = {"T.int32(), T.int32()" if is_symbolic else f"{rows}, {columns}"}
        A = T.match_buffer(a, (n, m), "int8")
        B = T.match_buffer(b, (n, m), "int8")
        for i, j in T.grid(n, 64):
            with T.block("B"):
                vi, vj = T.axis.remap("SS", [i, j])
                B[vi, vj] = A[n - 1 - vi, vj] + T.int8(1)
    """
    tirc("build", write("k.tir", kernel("a: T.handle, b: T.handle", body)), *schedule, "-o", "k.so")
    # Only the pages that are touched take memory.
    a, b = (np.frombuffer(mmap.mmap(-1, rows * columns), "int8").reshape(rows, columns) for _ in range(2))
    a[:, :64] = np.random.default_rng(0).integers(-100, 100, (rows, 64))
    sizes = [rows, columns] if is_symbolic else []
    assert ctypes.CDLL(str(Path("k.so").resolve())).k(a.ctypes, b.ctypes, *sizes) == 0
    np.testing.assert_array_equal(b[:, :64], a[::-1, :64] + 1)
