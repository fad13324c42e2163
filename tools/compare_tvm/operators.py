"""The operators that traces are drawn for, built with TVM's TE and TOPI at random small shapes."""

import random
from collections.abc import Callable
from typing import Any

from tvm import te, tirx, topi

Tensor = Any


class Shapes:
    """Draws the sizes of one operator, and makes its inputs."""

    def __init__(self, rng: random.Random) -> None:
        self.rng = rng
        self.index_type = rng.choice(["int32", "int64"])
        self.inputs: list[Tensor] = []

    def few(self) -> int:
        return self.rng.choice([1, 2, 3, 4])

    def some(self) -> int:
        return self.rng.choice([4, 5, 6, 7, 8, 9, 10, 12])

    def many(self) -> int:
        return self.rng.choice([16, 18, 21, 24, 29, 32, 36, 48, 64])

    def prime(self) -> int:
        return self.rng.choice([7, 11, 17, 19, 23, 31])

    def symbol(self) -> Any:
        return te.var("n", "int64")

    def input(self, *shape: Any, dtype: str = "float32") -> Tensor:
        extents = [tirx.IntImm(self.index_type, x) if isinstance(x, int) else x for x in shape]
        self.inputs.append(te.placeholder(extents, dtype, name="ABCDEFG"[len(self.inputs)]))
        return self.inputs[-1]

    def matrix(self, dtype: str = "float32") -> Tensor:
        return self.input(self.some(), self.many(), dtype=dtype)

    def image(self) -> Tensor:
        return self.input(1, self.few() * 2, self.some() + 2, self.some() + 2)

    def like(self, tensor: Tensor) -> Tensor:
        return self.input(*tensor.shape, dtype=str(tensor.dtype))


def matmul(s: Shapes, m: Any, n: int, k: int, dtype: str = "float32") -> Tensor:
    return topi.matmul(s.input(m, k, dtype=dtype), s.input(k, n, dtype=dtype))


def dense(s: Shapes, n: int, k: int, types: tuple[str, str, str] = ("float32",) * 3) -> Tensor:
    x, w = s.input(s.some(), k, dtype=types[0]), s.input(n, k, dtype=types[1])
    return topi.nn.dense(x, w, out_dtype=types[2])


def dense_bias_gelu(s: Shapes) -> Tensor:
    n = s.many()
    y = dense(s, n, s.many()) + s.input(n)
    return te.compute(y.shape, lambda i, j: y[i, j] * 0.5 * (1.0 + te.erf(y[i, j] * 0.7071)), name="Y")


def add_layernorm(s: Shapes) -> Tensor:
    x = s.matrix()
    return topi.nn.layer_norm(x + s.like(x), s.input(x.shape[1]), s.input(x.shape[1]), [1])


def attention(s: Shapes) -> Tensor:
    q = s.input(s.few(), s.some(), s.some())
    weights = topi.nn.softmax(topi.nn.batch_matmul(q, s.like(q)) * 0.35)
    v, t = s.like(q), te.reduce_axis((0, q.shape[1]), "t")
    return te.compute(q.shape, lambda b, i, j: te.sum(weights[b, i, t] * v[b, t, j], t), name="O")


def blur_u16(s: Shapes) -> Tensor:
    h, w, three = s.some(), s.many(), tirx.const(3, "uint16")
    x = s.input(h + 2, w + 2, dtype="uint16")
    y = te.compute((h + 2, w), lambda i, j: (x[i, j] + x[i, j + 1] + x[i, j + 2]) // three, name="blur_x")
    return te.compute((h, w), lambda i, j: (y[i, j] + y[i + 1, j] + y[i + 2, j]) // three, name="blur_y")


def broadcast_f16(s: Shapes) -> Tensor:
    rows = s.few()
    a, b = s.input(1, s.some(), rows, s.many(), dtype="float16"), s.input(1, 1, rows, 1, dtype="float16")
    return (a - b) * a


def concatenate(s: Shapes) -> Tensor:
    rows = s.some()
    return topi.concatenate([s.input(rows, s.some()), s.input(rows, s.many()), s.input(rows, s.few())], 1)


def conv_nchw(s: Shapes, window: int, stride: int, dilation: int) -> Tensor:
    x = s.image()
    weights = s.input(s.some(), x.shape[1], window, window)
    return topi.nn.conv2d_nchw(x, weights, stride, dilation * (window // 2), dilation)


def conv_grouped(s: Shapes) -> Tensor:
    x = s.image()
    return topi.nn.group_conv2d_nchw(x, s.input(2 * s.few(), int(x.shape[1]) // 2, 3, 3), 1, 1, 1, 2)


def conv_nhwc(s: Shapes, inputs: int, outputs: int, types: tuple[str, str, str] = ("float32",) * 3) -> Tensor:
    x = s.input(1, s.some(), s.some(), inputs, dtype=types[0])
    return topi.nn.conv2d_nhwc(x, s.input(3, 3, inputs, outputs, dtype=types[1]), 1, 1, 1, types[2])


def conv_nhwc_relu(s: Shapes) -> Tensor:
    outputs = s.some()
    return topi.nn.relu(conv_nhwc(s, s.few(), outputs) + s.input(outputs))


def conv_nchwc(s: Shapes) -> Tensor:
    groups = s.rng.choice([1, 2])
    x, w = s.input(1, groups, s.some(), s.some(), 4), s.input(2, groups, 3, 3, 4, 4)
    return topi.nn.conv2d_NCHWc(x, w, 1, 1, 1, "NCHW4c", "NCHW4c")


def conv3d(s: Shapes) -> Tensor:
    channels = s.few()
    x, w = s.input(1, s.few(), s.few() + 2, s.few() + 2, channels), s.input(3, 3, 3, channels, s.few() * 2)
    return topi.nn.conv3d_ndhwc(x, w, 1, 1, 1, 1)


def depthwise_relu6(s: Shapes) -> Tensor:
    channels = s.some()
    x, w = s.input(1, s.some(), s.some(), channels), s.input(3, 3, channels, 1)
    return topi.clip(topi.nn.depthwise_conv2d_nhwc(x, w, 1, 1, 1), 0.0, 6.0)


def einsum(s: Shapes) -> Tensor:
    batch, k = s.few(), s.some()
    return topi.einsum("bik,bjk->bji", s.input(batch, s.some(), k), s.input(batch, s.some(), k))


def gemv_q4(s: Shapes) -> Tensor:
    n, k = s.many(), 32 * s.few()
    x, w, scale = s.input(1, k), s.input(n, k // 8, dtype="uint32"), s.input(n, k // 32)

    def decode(j: Any, t: Any) -> Any:
        nibble = (w[j, t // 8] >> (t % 8 * 4).astype("uint32")) & tirx.const(15, "uint32")
        return (nibble.astype("float32") - 7.0) * scale[j, t // 32]

    return topi.nn.dense(x, te.compute((n, k), decode, name="decode"))


def instance_norm(s: Shapes) -> Tensor:
    x = s.image()
    return topi.nn.instance_norm(x, s.input(x.shape[1]), s.input(x.shape[1]), 1, [2, 3])


def int_ops(s: Shapes) -> Tensor:
    a = s.matrix("int64")
    divisor = topi.abs(s.like(a)) + 1
    return topi.bitwise_xor(topi.floor_divide(a - 3, divisor), topi.floor_mod(a - 3, divisor + 1) * 8)


def prelu(s: Shapes) -> Tensor:
    x = s.image()
    return topi.nn.prelu(x, s.input(x.shape[1]))


def resize(s: Shapes, layout: str, method: str) -> Tensor:
    return topi.image.resize2d(s.image(), [0.0] * 4, (s.some() + 8, s.some() + 5), layout, method)


def rmsnorm(s: Shapes) -> Tensor:
    x = s.matrix()
    return topi.nn.rms_norm(x, s.input(x.shape[1]), [1])


def binary(combine: Callable[[Tensor, Tensor], Tensor]) -> Callable[[Shapes], Tensor]:
    def build(s: Shapes) -> Tensor:
        a = s.matrix()
        return combine(a, s.like(a))

    return build


BYTES = ("uint8", "int8", "int32")

# The names of those that end in _i8 get a target with VNNI.
OPERATORS: dict[str, Callable[[Shapes], Tensor]] = {
    "adaptive_pool": lambda s: topi.nn.adaptive_pool(s.image(), (s.few() + 1, 5), "avg"),
    "add_layernorm": add_layernorm,
    "any_bool": lambda s: topi.any(topi.greater(s.matrix(), 0.9), 1),
    "argmax": lambda s: topi.argmax(s.matrix(), 1),
    "attention": attention,
    "blur_u16": blur_u16,
    "broadcast_f16": broadcast_f16,
    "concatenate": concatenate,
    "conv3d": conv3d,
    "conv_dilated": lambda s: conv_nchw(s, 3, 1, 2),
    "conv_grouped": conv_grouped,
    "conv_i8": lambda s: conv_nhwc(s, 4 * s.rng.choice([1, 2]), 16, BYTES),
    "conv_nchw_s2": lambda s: conv_nchw(s, 5, 2, 1),
    "conv_nchwc": conv_nchwc,
    "conv_nhwc_relu": conv_nhwc_relu,
    "dense_bias_gelu": dense_bias_gelu,
    "dense_f16_f32": lambda s: dense(s, s.many(), s.many(), ("float16", "float16", "float32")),
    "dense_i8": lambda s: dense(s, 16 * s.few(), 4 * s.some(), BYTES),
    "depthwise_relu6": depthwise_relu6,
    "dynamic_matmul": lambda s: matmul(s, s.symbol(), s.many(), s.some()),
    "dynamic_softmax": lambda s: topi.nn.softmax(s.input(s.some(), s.symbol())),
    "einsum": einsum,
    "gemv_q4": gemv_q4,
    "global_pool": lambda s: topi.nn.global_pool(s.image(), "avg"),
    "instance_norm": instance_norm,
    "int_ops": int_ops,
    "layout_nchw4c": lambda s: topi.layout_transform(
        s.input(1, 4 * s.few(), s.some(), s.some()), "NCHW", "NCHW4c"
    ),
    "matmul": lambda s: matmul(s, s.many(), s.many(), s.many()),
    "matmul_f64": lambda s: matmul(s, s.some(), s.some(), s.many(), "float64"),
    "matmul_prime": lambda s: matmul(s, s.prime(), s.prime(), s.prime()),
    "max_middle": lambda s: topi.max(s.input(s.few(), s.many(), s.some()), 1, keepdims=True),
    "maxpool": lambda s: topi.nn.pool2d(s.image(), (3, 3), (2, 2), (1, 1), (1, 1, 1, 1), "max"),
    "mirror_pad": lambda s: topi.nn.mirror_pad(s.image(), (0, 0, 1, 2), (0, 0, 2, 3)),
    "one_hot": lambda s: topi.one_hot(
        s.input(s.many(), dtype="int32"), tirx.const(1.0), tirx.const(0.0), s.some(), -1, "float32"
    ),
    "prelu": prelu,
    "resize_linear": lambda s: resize(s, "NCHW", "linear"),
    "resize_nearest": lambda s: resize(s, "NHWC", "nearest_neighbor"),
    "rmsnorm": rmsnorm,
    "softmax": lambda s: topi.nn.softmax(s.matrix()),
    "softplus_tanh": binary(lambda a, b: b * topi.tanh(topi.nn.softplus(a))),
    "split_outputs": lambda s: topi.split(topi.exp(s.input(s.some(), 3 * s.some())), 3, 1),
    "strided_slice": lambda s: topi.strided_slice(s.matrix(), [1, 2], [4, 15], [2, s.few()]),
    "sum_all": lambda s: topi.sum(s.input(s.many(), s.many())),
    "sum_columns": lambda s: topi.sum(s.input(s.many(), s.some()), 0),
    "swiglu": binary(lambda a, b: a * topi.sigmoid(a) * b),
    "transpose": lambda s: topi.transpose(s.input(s.few(), s.some(), s.many()), (2, 0, 1)),
    "trig": binary(lambda a, b: topi.sin(a) * topi.cos(b) + topi.power(topi.abs(a) + 1.0, b)),
    "trilu": lambda s: topi.trilu(s.input(s.few(), s.some(), s.some()), tirx.const(1), True),
    "where_mask": binary(lambda a, b: topi.where(topi.greater(a, b), a, topi.negative(b))),
}


def build(name: str, rng: random.Random) -> Any:
    """Returns the operator as a PrimFunc."""
    shapes = Shapes(rng)
    result = OPERATORS[name](shapes)
    outputs = [result] if isinstance(result, te.Tensor) else list(result)
    return te.create_prim_func(shapes.inputs + outputs)
