"""The kernels in Halide, each with a family of hand schedules for HVX, of which the best counts.

Halide lists dimensions innermost first, so each index list is the reverse of NumPy's.
"""

from collections.abc import Callable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

import halide as hl
import numpy as np
from numpy.typing import NDArray

TARGET = "hexagon-32-noos-hvx-hvx_v66-no_runtime-no_asserts-no_bounds_query"
c, x, y, k, ci, xi, yi = (hl.Var(name) for name in ["c", "x", "y", "k", "ci", "xi", "yi"])


def total(terms: list[Any]) -> Any:
    return sum(terms[1:], terms[0])


def zero_padded(image: Any, size: int, channels: int) -> Any:
    padded = hl.Func("padded")
    inside = (x >= 0) & (x < size) & (y >= 0) & (y < size)
    value = image[c, hl.clamp(hl.likely(x), 0, size - 1), hl.clamp(hl.likely(y), 0, size - 1)]
    padded[c, x, y] = hl.select(inside, hl.likely(value), hl.u8(0))
    return padded.store_in(hl.MemoryType.Stack).bound(c, 0, channels).vectorize(c)


def add_u8(out: Any, a: Any, b: Any, *, vectors: int) -> None:
    out[x, y] = hl.u8(hl.min((hl.u16(b[x, y]) * 91 + hl.u16(a[x, y]) * 77 + 64) >> 7, 255))
    out.split(x, x, xi, 128 * vectors).vectorize(xi, 128).unroll(xi)


def gaussian_u8(out: Any, image: Any, *, height: int, placement: str) -> None:
    rows = hl.Func("rows")
    rows[x, y] = hl.u16(image[x, y]) + hl.u16(image[x, y + 1]) * 2 + hl.u16(image[x, y + 2])
    out[x, y] = hl.u8((rows[x, y] + rows[x + 1, y] * 2 + rows[x + 2, y] + 8) >> 4)
    out.tile(x, y, xi, yi, 128, height).vectorize(xi).unroll(yi)
    if placement != "inline":
        rows.compute_at(out, y).store_in(hl.MemoryType.Stack).align_storage(x, 128)
        rows.tile(x, y, xi, yi, 128, height, hl.TailStrategy.ShiftInwards).vectorize(xi).unroll(yi)
    if placement == "unrolled":
        out.unroll(x)
        rows.unroll(x)


def matmul_u8(out: Any, a: Any, b: Any, *, height: int, steps: int) -> None:
    packed, sums, r = hl.Func("packed"), hl.Func("sums"), hl.RDom([(0, 32)])
    packed[k, x, y] = b[x, 4 * y + k]
    sums[x, y] = hl.u32(0)
    sums[x, y] += total([hl.u32(hl.u16(a[4 * r.x + i, y]) * hl.u16(packed[i, x, r.x])) for i in range(4)])
    out[x, y] = hl.i32(sums[x, y])
    out.split(y, y, yi, height).vectorize(x).unroll(yi)
    sums.compute_at(out, y).vectorize(x).unroll(y)
    sums.update().reorder(x, y, r.x).vectorize(x).unroll(y).unroll(r.x, steps)
    packed.compute_root().store_in(hl.MemoryType.Stack).bound(k, 0, 4).unroll(k).vectorize(x)


def conv3x3_u8(out: Any, image: Any, weights: Any, *, width: int, steps: int) -> None:
    padded = zero_padded(image, 16, 64).compute_root()
    packed, sums, r = hl.Func("packed"), hl.Func("sums"), hl.RDom([(0, 16), (0, 3), (0, 3)])
    packed[k, c, ci, x, y] = weights[c, 4 * ci + k, x, y]
    pixels = [hl.i16(padded[4 * r.x + i, x + r.y - 1, y + r.z - 1]) for i in range(4)]
    sums[c, x, y] = hl.i32(0)
    sums[c, x, y] += total([hl.i32(pixels[i] * hl.i16(packed[i, c, r.x, r.y, r.z])) for i in range(4)])
    out[c, x, y] = hl.saturating_cast(hl.UInt(8), (sums[c, x, y] + 2048) >> 12)
    out.split(x, x, xi, width).vectorize(c).vectorize(xi, 2).unroll(xi)
    sums.compute_at(out, x).vectorize(c).unroll(x)
    sums.update().reorder(c, x, r.x, r.y, r.z).vectorize(c).unroll(x).unroll(r.x, steps)
    packed.compute_root().store_in(hl.MemoryType.Stack).bound(k, 0, 4).unroll(k).vectorize(c)


def depthwise_u8(out: Any, image: Any, weights: Any, *, width: int, placement: str) -> None:
    padded = zero_padded(image, 28, 128)
    taps = [
        hl.i32(hl.i16(padded[c, x + s - 1, y + r - 1]) * hl.i16(weights[c, s, r]))
        for r, s in product(range(3), repeat=2)
    ]
    out[c, x, y] = hl.saturating_cast(hl.UInt(8), (total(taps) + 128) >> 8)
    out.vectorize(c).unroll(x, width)
    if placement == "root":
        padded.compute_root()
    else:
        padded.store_root().compute_at(out, y)


SCHEDULES: dict[str, tuple[Callable[..., None], dict[str, list[Any]]]] = {
    "add_u8": (add_u8, {"vectors": [1, 2, 4, 8]}),
    "conv3x3_u8": (conv3x3_u8, {"width": [4, 8], "steps": [1, 2, 4]}),
    "depthwise_u8": (depthwise_u8, {"width": [1, 2, 4], "placement": ["root", "rows"]}),
    "gaussian_u8": (gaussian_u8, {"height": [1, 2, 4, 8], "placement": ["inline", "rows", "unrolled"]}),
    "matmul_u8": (matmul_u8, {"height": [2, 4], "steps": [1, 2, 4]}),
}


def fix_shape(buffer: Any, array: NDArray[Any]) -> None:
    buffer.set_host_alignment(128)
    for axis, (extent, stride) in enumerate(zip(array.shape[::-1], array.strides[::-1], strict=True)):
        buffer.dim(axis).set_bounds(0, extent).set_stride(stride // array.itemsize)


def objects(name: str, inputs: list[NDArray[Any]], output: NDArray[Any], path: Path) -> Iterator[Path]:
    """Writes each schedule's object to `path` in turn. Its function is `kernel`."""
    define, choices = SCHEDULES[name]
    for values in product(*choices.values()):
        images = [hl.ImageParam(hl.Int(8) if a.dtype == np.int8 else hl.UInt(8), a.ndim) for a in inputs]
        out = hl.Func("out")
        define(out, *images, **dict(zip(choices, values, strict=True)))
        for buffer, array in zip([*images, out.output_buffer()], [*inputs, output], strict=True):
            fix_shape(buffer, array)
        for variable, extent in zip(out.args(), output.shape[::-1], strict=True):
            out.bound(variable, 0, extent)
        out.compile_to_object(str(path), images, "kernel", hl.Target(TARGET))
        yield path
