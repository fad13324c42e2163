"""The kernels that are short to write in Halide, scheduled by its Adams2019 autoscheduler.

Halide lists dimensions innermost first, so each index list is the reverse of NumPy's.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import halide as hl
from cases import Array

x, y = hl.Var("x"), hl.Var("y")


def matmul(out: Any, shapes: list[tuple[int, ...]], a: Any, b: Any) -> None:
    k, total = hl.RDom([(0, shapes[0][1])]), hl.Func("total")
    total[x, y] = 0.0
    total[x, y] += a[k.x, y] * b[x, k.x]
    out[x, y] = total[x, y]


def softmax(out: Any, shapes: list[tuple[int, ...]], values: Any) -> None:
    k = hl.RDom([(0, shapes[0][1])])
    peak, raised, total = hl.Func("peak"), hl.Func("raised"), hl.Func("total")
    peak[y] = hl.Float(32).min()
    peak[y] = hl.max(peak[y], values[k.x, y])
    raised[x, y] = hl.exp(values[x, y] - peak[y])
    total[y] = 0.0
    total[y] += raised[k.x, y]
    out[x, y] = raised[x, y] / total[y]


def swiglu(out: Any, _: list[tuple[int, ...]], a: Any, b: Any) -> None:
    out[x, y] = a[x, y] / (1 + hl.exp(-a[x, y])) * b[x, y]


def transpose(out: Any, _: list[tuple[int, ...]], values: Any) -> None:
    out[x, y] = values[y, x]


def blur(out: Any, _: list[tuple[int, ...]], image: Any) -> None:
    rows = hl.Func("rows")
    rows[x, y] = (image[x, y] + image[x + 1, y] + image[x + 2, y]) // 3
    out[x, y] = (rows[x, y] + rows[x, y + 1] + rows[x, y + 2]) // 3


PIPELINES: dict[str, Callable[..., None]] = {
    "matmul_1024": matmul,
    "matmul_odd": matmul,
    "matmul_small": matmul,
    "softmax": softmax,
    "swiglu": swiglu,
    "transpose": transpose,
    "blur_u16": blur,
}


def compile_case(name: str, inputs: list[Array], output: Array, threads: int) -> Callable[[], Any] | None:
    if name not in PIPELINES:
        return None
    hl.load_plugin(str(next(Path(hl.install_dir()).rglob("libautoschedule_adams2019.so"))))
    buffers = [hl.Buffer(array) for array in inputs]
    parameters = [hl.ImageParam(buffer.type(), buffer.dimensions()) for buffer in buffers]
    out = hl.Func("out")
    PIPELINES[name](out, [array.shape for array in inputs], *parameters)
    for image, array in zip([*parameters, out], [*inputs, output], strict=True):
        image.set_estimates([(0, extent) for extent in reversed(array.shape)])
    pipeline, target = hl.Pipeline(out), hl.get_jit_target_from_environment()
    pipeline.apply_autoscheduler(target, hl.AutoschedulerParams("Adams2019", {"parallelism": str(threads)}))
    return partial(pipeline.compile_to_callable(parameters, target), *buffers, hl.Buffer(output))
