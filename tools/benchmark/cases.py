"""The benchmark's kernels: each is kernels/NAME.tir, with the same work written for the peers.

A kernel's last parameter is its output, and the parameters before it are the function's arguments.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

KERNELS = Path(__file__).parent / "kernels"
Array = Any


@dataclass(frozen=True)
class Case:
    name: str
    # Takes the modules `torch` and `torch.nn.functional`, then the inputs.
    torch: Callable[..., Array]
    # Arithmetic that any implementation must do, for the roofline.
    flops: float = 0
    weights: tuple[int, ...] = ()
    # Takes the output to fill, then the inputs.
    numpy: Callable[..., Any] | None = None
    # False where the libraries have no fused form, so that their times say nothing.
    has_library_form: bool = True

    @property
    def path(self) -> Path:
        return KERNELS / f"{self.name}.tir"

    def arrays(self) -> list[Array]:
        """Seeded inputs, then a zeroed output."""
        signature = next(line for line in self.path.read_text().splitlines() if line.startswith("def "))
        buffers = re.findall(
            r'T\.Buffer\(\((.*?)\), "(\w+)"\)', re.sub(r"T\.int64\((\d+)\)", r"\1", signature)
        )
        random = np.random.default_rng(0)
        arrays = []
        for extents, dtype in buffers:
            shape = [int(extent) for extent in re.findall(r"\d+", extents)]
            is_float = dtype.startswith("float")
            values = random.standard_normal(shape) if is_float else random.integers(0, 100, shape)
            arrays.append(aligned(values.astype(dtype)))
        arrays[-1][...] = 0
        return arrays


def aligned(array: Array) -> Array:
    """A copy on a cache-line boundary, as TVM's and PyTorch's own arrays are."""
    memory = np.empty(array.nbytes + 64, np.uint8)
    start = -memory.ctypes.data % 64
    copy = memory[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def product(name: str, m: int, n: int, k: int, **options: Any) -> Case:
    return Case(
        name,
        lambda t, f, a, b: a @ b,
        2 * m * n * k,
        (1,),
        lambda out, a, b: np.matmul(a, b, out=out),
        **options,
    )


def dense(name: str, m: int, n: int, k: int, **options: Any) -> Case:
    return Case(
        name,
        lambda t, f, x, w: f.linear(x, w),
        2 * m * n * k,
        (1,),
        lambda out, x, w: np.matmul(x, w.T, out=out),
        **options,
    )


def nhwc(function: Callable[[Array], Array], x: Array) -> Array:
    return function(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).contiguous()


def four_bit_gemv(t: Any, f: Any, x: Array, w: Array, scale: Array) -> Array:
    nibbles = (w.unsqueeze(-1) >> t.arange(0, 32, 4, dtype=t.int32)) & 15
    return f.linear(x, ((nibbles.reshape(len(w), -1, 32).float() - 7) * scale.unsqueeze(-1)).flatten(1))


def blur(x: Array) -> Array:
    rows = (x[:, :-2] + x[:, 1:-1] + x[:, 2:]) // 3
    return (rows[:-2] + rows[1:-1] + rows[2:]) // 3


SUITE = [
    product("matmul_1024", 1024, 1024, 1024),
    product("matmul_odd", 127, 1009, 509),
    product("matmul_small", 32, 48, 64),
    Case("dense_bias_gelu", lambda t, f, x, w, b: f.gelu(f.linear(x, w, b)), 2 * 128 * 3072 * 768, (1, 2)),
    dense("gemv", 1, 2048, 2048),
    Case("gemv_q4", four_bit_gemv, 2 * 4096 * 4096, has_library_form=False),
    Case(
        "batch_matmul",
        lambda t, f, a, b: a @ b.transpose(1, 2),
        2 * 12 * 128 * 128 * 64,
        numpy=lambda out, a, b: np.matmul(a, b.transpose(0, 2, 1), out=out),
    ),
    # A quarter, since a dot instruction takes four bytes where an FMA takes one float.
    Case("dense_i8", lambda t, f, x, w: t._int_mm(x.view(t.int8), w.t()), 2 * 256 * 1024 * 1024 / 4, (1,)),
    Case(
        "attention",
        lambda t, f, q, k, v: f.scaled_dot_product_attention(q[None], k[None], v[None])[0],
        4 * 12 * 384 * 384 * 64,
    ),
    Case(
        "conv3x3_nhwc_relu",
        lambda t, f, x, w, b: nhwc(lambda y: f.relu(f.conv2d(y, w.permute(3, 2, 0, 1), b, 1, 1)), x),
        2 * 56 * 56 * 64 * 64 * 9,
        (1, 2),
    ),
    Case("conv7x7_nchw", lambda t, f, x, w: f.conv2d(x, w, None, 2, 3), 2 * 112 * 112 * 64 * 3 * 49, (1,)),
    Case(
        "depthwise_relu6",
        lambda t, f, x, w: nhwc(lambda y: f.relu6(f.conv2d(y, w.permute(2, 3, 0, 1), None, 1, 1, 1, 32)), x),
        2 * 112 * 112 * 32 * 9,
        (1,),
    ),
    Case("maxpool_nchw", lambda t, f, x: f.max_pool2d(x, 3, 2, 1)),
    Case("softmax", lambda t, f, x: f.softmax(x, 1)),
    Case("add_layernorm", lambda t, f, x, r, g, b: f.layer_norm(x + r, (768,), g, b), weights=(2, 3)),
    Case("swiglu", lambda t, f, a, b: f.silu(a) * b),
    Case("transpose", lambda t, f, x: x.t().contiguous(), numpy=lambda out, x: np.copyto(out, x.T)),
    Case("blur_u16", lambda t, f, x: blur(x), numpy=lambda out, x: np.copyto(out, blur(x))),
]


# Kernels that do nothing but multiply-adds in registers, and nothing but copy within the last-level cache.
PEAK = Case("peak_arithmetic", lambda t, f, x: x, 2 * 64 * 2000 * 192)
BANDWIDTH = Case("peak_traffic", lambda t, f, x: x)
