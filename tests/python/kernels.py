"""The kernels and helpers that several tests share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]

DENSE = """\
M = 12
N = 40
K = 24

@T.prim_func
def main(A: T.Buffer((M, K), "float32"), B: T.Buffer((K, N), "float32"), C: T.Buffer((M, N), "float32")):
    for i, j, k in T.grid(M, N, K):
        with T.block("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = T.float32(0)
            C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
"""

ROWS = """\
@T.prim_func
def main(a: T.handle, b: T.handle, factor: T.float32):
    n = T.int32()
    A = T.match_buffer(a, (n, 8), "float32")
    B = T.match_buffer(b, (n, 8), "float32")
    for i, j in T.grid(n, 8):
        with T.block("B"):
            vi, vj = T.axis.remap("SS", [i, j])
            B[vi, vj] = A[vi, vj] * factor
"""


def kernel(parameters, body):
    return (
        f"@T.prim_func\ndef main({parameters}):\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n"
    )


def copying(dtype):
    return kernel(
        f'A: T.Buffer((6,), "{dtype}"), B: T.Buffer((6,), "{dtype}")', "for i in range(6): B[i] = A[5 - i]"
    )


def operands(m=12, n=40, k=24):
    """Inputs for DENSE whose product is exact in any order."""
    random = np.random.default_rng(0)
    return [random.integers(-4, 5, shape).astype("float32") for shape in [(m, k), (k, n)]]


def run_python(text):
    """Runs a program in a new interpreter that can import this file, and returns what it prints."""
    Path("program.py").write_text(textwrap.dedent(text))
    path = os.pathsep.join([str(Path(__file__).parent), os.environ.get("PYTHONPATH", "")])
    done = subprocess.run(
        [sys.executable, "program.py"],
        capture_output=True,
        text=True,
        timeout=300,
        env=os.environ | {"PYTHONPATH": path},
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
