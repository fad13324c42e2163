"""What built code promises the program that links it."""

import os
import sys
from pathlib import Path

import numpy as np
from support import call, kernel, refused, run, tirc, write

REVERSE = """\
@T.prim_func
def main(a: T.handle, b: T.handle):
    n = T.int64()
    A = T.match_buffer(a, (n,), "float32")
    B = T.match_buffer(b, (n,), "float32")
    S = T.alloc_buffer((n,), "float32")
    for i in T.parallel(n):
        S[i] = A[i] + T.float32(1)
    for i in T.parallel(n):
        B[i] = S[n - 1 - i]
"""

CALLER = """\
import ctypes, os, resource, signal
from concurrent.futures import ThreadPoolExecutor
import numpy as np

signal.alarm(60)
reverse = ctypes.CDLL("./reverse.so").reverse

def is_right(n):
    a, b = np.arange(n, dtype="float32"), np.empty(n, "float32")
    return reverse(a.ctypes, b.ctypes, ctypes.c_int64(n)) == 0 and (b == a[::-1] + 1).all()
"""


def in_caller(script):
    tirc("build", write("reverse.tir", REVERSE), "--threads", 2, "-o", "reverse.so")
    run(sys.executable, write("caller.py", CALLER + script))


def test_a_kernel_runs_in_a_forked_child():
    in_caller("""
assert is_right(1000)
if os.fork() == 0:
    signal.alarm(20)
    os._exit(0 if is_right(1000) else 1)
assert os.wait()[1] == 0
""")


def test_a_kernel_is_reentrant():
    in_caller("assert all(ThreadPoolExecutor(3).map(is_right, range(1, 300000, 9973)))")


def test_scratch_memory_is_kept_between_calls():
    in_caller("""
n = 10_000_000
a, b = np.ones(n, "float32"), np.ones(n, "float32")
def faults():
    assert reverse(a.ctypes, b.ctypes, ctypes.c_int64(n)) == 0
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt
first = faults()
assert faults() - first < 10
""")


def test_a_lack_of_memory_is_a_status():
    in_caller("assert reverse(None, None, ctypes.c_int64(2**62)) == -1")


def test_a_cpu_without_the_features_is_a_status():
    source = write("increment.tir", kernel('A: T.Buffer((64,), "int32")', "A[0:64] = A[0:64] + 1"))
    tirc("build", source, "--target", "x86-64-v4", "-o", "increment.o")
    program = '#include "increment.h"\nint main(void) { int32_t a[64] = {0}; return -increment(a); }\n'
    run("cc", write("main.c", program), "increment.o", "-o", "main")
    run("qemu-x86_64", "-cpu", "Nehalem", "./main", status=3)


def test_objects_need_no_helpers_and_never_vary():
    body = """
        for i in range(64):
            A[i] = T.Cast("float16", T.floor(T.sqrt(D[i]) / T.sin(D[i]))) * A[i]
            B[i] = T.Cast("bfloat16", N[i] // N[63 - i]) + T.exp(B[i])
    """
    types = {"A": "float16", "B": "bfloat16", "D": "float64", "N": "int64"}
    write("mixed.tir", kernel(", ".join(f'{n}: T.Buffer((64,), "{t}")' for n, t in types.items()), body))
    for target in ["x86-64", "x86-64-v4", "hexagon-v66", "hexagon-v73"]:
        for output in ["first.so", "second.so"]:
            tirc("build", "mixed.tir", "--target", target, "-o", output)
        assert Path("first.so").read_bytes() == Path("second.so").read_bytes()
        assert run("nm", "-D", "--undefined-only", "first.so").stdout == ""


def test_the_header_compiles_whatever_the_parameters_are_called():
    write("names.tir", kernel('int32_t: T.Buffer((4,), "bool"), new: T.int8', "int32_t[0] = new > 0"))
    tirc("build", "names.tir", "-o", "names.o")
    for language in ["c", "c++"]:
        run("cc", "-fsyntax-only", "-Wall", "-Werror", "-x", language, write("user", '#include "names.h"\n'))


def test_names_stay_text_in_the_header():
    body = 'T.func_attr({"global_symbol": "f(); */\\n#error"})\nassert größe[0] > 0, "*/\\n#error \\\\"\ngröße[0] = 1'
    name = write("a\n#error \\\n.tir", kernel('größe: T.Buffer((4,), "int32")', body))
    tirc("build", name, "-o", "odd.o")
    run("cc", "-fsyntax-only", "-Wall", "-Werror", "-x", "c", write("user", '#include "odd.h"\n'))


def test_names_that_cannot_work_are_refused():
    source = write("k.tir", kernel('A: T.Buffer((4,), "int32")', 'A[0] = T.call_extern("int32", "absent_f")'))
    assert "kernel_free" in refused("bad-symbol", "build", source, "--name", "free", "-o", "k.o")
    assert "x86-64-v3" in refused("unknown-target", "build", source, "--target", "x86-64v3", "-o", "k.o")
    assert "absent_f" in refused("link-failed", "run", source)


def test_a_missing_emulator_is_named():
    source = write("k.tir", kernel('A: T.Buffer((4,), "int32")', "A[0] = 1"))
    message = refused("cannot-run", "run", source, "--target", "hexagon-v66", env={**os.environ, "PATH": "."})
    assert "qemu-user" in message


def test_hexagon_passes_sizes_scalars_and_scratch():
    a = np.arange(70000, dtype="float32")
    np.testing.assert_array_equal(call(REVERSE, "--target", "hexagon-v68", A=a)["B"], a[::-1] + 1)
