"""Runs the built command in a scratch directory, and holds the kernels that several tests share."""

import os
import subprocess
import textwrap
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TIRC_BUILD", ROOT / "build"))
TIRC = BUILD / "bin" / "tirc"

MATMUL = """\
M = 12
N = 20
K = 9

@T.prim_func
def main(A: T.Buffer((M, K), "float32"), B: T.Buffer((K, N), "float32"), C: T.Buffer((M, N), "float32")):
    for i, j, k in T.grid(M, N, K):
        with T.block("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = T.float32(0)
            C[vi, vj] = C[vi, vj] + A[vi, vk] * B[vk, vj]
"""

SCHEDULE = """
def schedule(sch):
    i, j, k = sch.get_loops("C")
    outer, inner = sch.split(j, [None, 4])
    sch.reorder(outer, k, inner)
    sch.vectorize(inner)
"""

PACKING = """
def schedule(sch):
    pack = sch.cache_read("C", "B", "global")
    sch.annotate(pack, "meta_schedule.layout_rewrite_preproc", True)
    sch.transform_layout("C", ("read", 1), lambda k, j: (j // 4, k, j % 4))
"""

SCALE = """\
@T.prim_func
def main(a: T.handle, b: T.handle, factor: T.float32):
    n = T.int32()
    A = T.match_buffer(a, (n,), "float32")
    B = T.match_buffer(b, (n * 2,), "float32")
    for i in range(n * 2):
        with T.block("B"):
            vi = T.axis.spatial(n * 2, i)
            B[vi] = A[vi // 2] * factor
"""

GATHER = """\
@T.prim_func
def main(A: T.Buffer((10,), "float32"), J: T.Buffer((4,), "int32"), B: T.Buffer((4,), "float32")):
    for i in range(4):
        B[i] = A[J[i]]
"""


def kernel(parameters, body):
    return (
        f"@T.prim_func\ndef main({parameters}):\n{textwrap.indent(textwrap.dedent(body).strip(), '    ')}\n"
    )


def operands():
    """Inputs for MATMUL whose product is exact in any order."""
    random = np.random.default_rng(0)
    return (random.integers(-4, 5, shape).astype("float32") for shape in [(12, 9), (9, 20)])


def write(path, text):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return path


def run(*command, status=0, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 300, **options}
    done = subprocess.run([str(word) for word in command], text=True, errors="replace", **options)
    assert done.returncode == status, f"{done.stdout}\n{done.stderr}"
    return done


def tirc(*arguments, **options):
    """Returns standard output."""
    return run(TIRC, *arguments, **options).stdout


def refused(code, *arguments, **options):
    """Returns the diagnostic."""
    message = run(TIRC, *arguments, status=1, **options).stderr
    assert f"error[{code}]" in message
    return message


def call(text, *options, **arrays):
    """Runs a kernel on arrays, and returns its outputs by name."""
    np.savez("inputs.npz", **arrays)
    tirc("run", write("kernel.tir", text), "--in", "inputs.npz", "--out", "outputs.npz", *options)
    return dict(np.load("outputs.npz"))
