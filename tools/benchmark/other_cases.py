"""More shapes and operators than the suite has, to show that its speed is general."""

from typing import Any

from cases import Array, Case, dense, nhwc, product


def convolution(name: str, flops: float, *arguments: int) -> Case:
    """`arguments` are the stride, the padding, the dilation and the groups."""
    return Case(name, lambda t, f, x, w: f.conv2d(x, w, None, *arguments), flops, (1,))


def jacobi(t: Any, f: Any, x: Array) -> Array:
    planes = x[:-2, 1:-1, 1:-1] + x[2:, 1:-1, 1:-1]
    return (planes + x[1:-1, :-2, 1:-1] + x[1:-1, 2:, 1:-1] + x[1:-1, 1:-1, :-2] + x[1:-1, 1:-1, 2:]) * 0.125


def lstm_cell(t: Any, f: Any, gates: Array, cell: Array) -> Array:
    taken, kept, new, shown = gates.chunk(4, 1)
    return t.sigmoid(shown) * t.tanh(t.sigmoid(kept) * cell + t.sigmoid(taken) * t.tanh(new))


def sobel(t: Any, f: Any, x: Array) -> Array:
    p = f.pad(x[None], (1, 1, 1, 1), "replicate")[0]
    return (p[:-2, :-2] + 2 * p[1:-1, :-2] + p[2:, :-2] - p[:-2, 2:] - 2 * p[1:-1, 2:] - p[2:, 2:]).abs()


OTHERS = [
    product("matmul_deep", 256, 256, 8192),
    product("matmul_tall", 4096, 40, 96),
    product("gemv_columns", 1, 3000, 1500),
    dense("dense_few_rows", 4, 2048, 1024),
    Case("matmul_left_transposed", lambda t, f, a, b: a.t() @ b, 2 * 384 * 512 * 640, (1,)),
    convolution("conv3x3_deep_nchw", 2 * 256 * 256 * 14 * 14 * 9, 1, 1),
    convolution("conv1x1_nchw", 2 * 256 * 64 * 56 * 56, 1, 0),
    convolution("conv_grouped_nchw", 2 * 128 * 16 * 28 * 28 * 9, 1, 1, 1, 8),
    convolution("depthwise5x5_nchw", 2 * 96 * 56 * 56 * 25, 1, 2, 1, 96),
    Case("avgpool_nhwc", lambda t, f, x: nhwc(lambda y: f.avg_pool2d(y, 2), x)),
    Case("global_avgpool", lambda t, f, x: x.mean((2, 3))),
    Case("rmsnorm", lambda t, f, x, g: x * t.rsqrt((x * x).mean(1, keepdim=True) + 1e-5) * g, weights=(1,)),
    Case("softmax_columns", lambda t, f, x: f.softmax(x, 0)),
    Case("log_softmax_short", lambda t, f, x: f.log_softmax(x, 1)),
    Case("sum_columns", lambda t, f, x: x.sum(0)),
    Case("sum_all", lambda t, f, x: (x * x).sum().reshape(1)),
    Case("to_channels_last", lambda t, f, x: x.permute(0, 2, 3, 1).contiguous()),
    Case(
        "scale_shift_tanh",
        lambda t, f, x, a, b: t.tanh(x * a[:, None, None] + b[:, None, None]),
        weights=(1, 2),
    ),
    Case("conv1d_audio", lambda t, f, x, w, b: f.relu(f.conv1d(x, w, b, 2, 1)), 2 * 128 * 1500 * 240, (1, 2)),
    Case("conv3d", lambda t, f, x, w: f.conv3d(x, w), 2 * 32 * 14 * 26 * 26 * 16 * 27, (1,)),
    Case("conv_dilated", lambda t, f, x, w: f.conv2d(x, w, None, 1, 2, 2), 2 * 96 * 33 * 33 * 64 * 9, (1,)),
    Case(
        "conv_strided_nhwc",
        lambda t, f, x, w: nhwc(lambda y: f.conv2d(y, w.permute(3, 2, 0, 1), None, 2, 1), x),
        2 * 2 * 196 * 256 * 128 * 9,
        (1,),
    ),
    Case("conv_last_nchw", lambda t, f, x, w: f.conv2d(x, w, None, 1, 1), 2 * 512 * 512 * 49 * 9, (1,)),
    Case(
        "conv_transposed",
        lambda t, f, x, w: f.conv_transpose2d(x, w, None, 2, 1),
        2 * 32 * 256 * 64 * 16,
        (1,),
    ),
    Case(
        "depthwise_strided_nchw",
        lambda t, f, x, w: f.conv2d(x, w, None, 2, 1, 1, 144),
        2 * 144 * 784 * 9,
        (1,),
    ),
    Case("groupnorm", lambda t, f, x, g, b: f.group_norm(x, 32, g, b), weights=(1, 2)),
    Case("rope", lambda t, f, x, c, s: x * c[:, None] + t.cat((-x[..., 64:], x[..., :64]), 2) * s[:, None]),
    Case("concat_channels", lambda t, f, a, b: t.cat((a, b), 3)),
    Case("upsample", lambda t, f, x: f.interpolate(x, scale_factor=2.0)),
    Case("embedding", lambda t, f, e, i: f.embedding(i, e), weights=(0,)),
    Case(
        "attention_causal",
        lambda t, f, q, k, v: f.scaled_dot_product_attention(q[None], k[None], v[None], is_causal=True)[0],
        4 * 8 * 256 * 256 * 64,
    ),
    Case(
        "attention_decode",
        lambda t, f, q, k, v: f.scaled_dot_product_attention(q[None], k[None], v[None])[0],
        4 * 16 * 700 * 128,
    ),
    Case(
        "gated_mlp",
        lambda t, f, x, a, b, d: f.linear(f.silu(f.linear(x, a)) * f.linear(x, b), d),
        6 * 32 * 512 * 1376,
        (1, 2, 3),
    ),
    Case("distances", lambda t, f, a, b: t.cdist(a, b), 4 * 500 * 700 * 96),
    Case("jacobi3d", jacobi),
    Case("matmul_half", lambda t, f, a, b: a.float() @ b.float(), 2 * 200 * 768 * 512, (1,)),
    Case("matmul_double", lambda t, f, a, b: a @ b, 4 * 300 * 400 * 500, (1,)),
    Case("matmul_batched_tiny", lambda t, f, a, b: a @ b, 2 * 2048 * 512),
    Case("matmul_large", lambda t, f, a, b: a @ b, 2 * 1536 * 2048 * 2048, (1,)),
    Case("matmul_shallow", lambda t, f, a, b: a @ b, 2 * 16e6, (1,)),
    Case("split_heads", lambda t, f, x: x.permute(0, 2, 3, 1).contiguous()),
    Case("pixel_shuffle", lambda t, f, x: f.pixel_shuffle(x, 2)),
    Case("variance_channels", lambda t, f, x: x.var((0, 2, 3), correction=0)),
    Case(
        "image_normalize",
        lambda t, f, x, m, s: (
            (x.permute(2, 0, 1).float() - m[:, None, None]) * s[:, None, None]
        ).contiguous(),
    ),
    Case("quantize_rows", lambda t, f, x: t.round(x / x.abs().amax(1, keepdim=True) * 127).to(t.int8)),
    Case("maxpool_nhwc", lambda t, f, x: nhwc(lambda y: f.max_pool2d(y, 3, 2, 1), x)),
    Case("softmax_vocabulary", lambda t, f, x: f.softmax(x, 1)),
    Case("gelu_tanh", lambda t, f, x: f.gelu(x, approximate="tanh")),
    Case(
        "conv_i8_nhwc",
        lambda t, f, x, w: nhwc(
            lambda y: f.conv2d(y, w.float().permute(3, 2, 0, 1), None, 1, 1), x.float()
        ).int(),
        2 * 784 * 128 * 128 * 9 / 4,
        (1,),
    ),
    Case(
        "gemv_i8_weights", lambda t, f, x, w, s: f.linear(x, w.float() * s[:, None]), 2 * 2048 * 4096, (1, 2)
    ),
    Case("layernorm_narrow", lambda t, f, x, g, b: f.layer_norm(x, (96,), g, b), weights=(1, 2)),
    Case("lstm_cell", lstm_cell),
    Case(
        "conv1x1_residual_nchw", lambda t, f, x, w, r: f.relu(f.conv2d(x, w) + r), 2 * 1024 * 256 * 196, (1,)
    ),
    Case("matmul_skinny_m", lambda t, f, a, b: a @ b, 2 * 7 * 1500 * 1000, (1,)),
    Case("matmul_narrow_n", lambda t, f, a, b: a @ b, 2 * 9000 * 700, (1,)),
    Case("gram", lambda t, f, a: a.t() @ a, 2 * 48 * 48 * 20000),
    Case("matmul_both_transposed", lambda t, f, a, b: a.t() @ b.t(), 2 * 401 * 257 * 300, (1,)),
    Case("matmul_128", lambda t, f, a, b: a @ b, 2 * 128**3, (1,)),
    Case(
        "attention_bshd",
        lambda t, f, q, k, v: (
            f.scaled_dot_product_attention(*[x.transpose(1, 2) for x in (q, k, v)])
            .transpose(1, 2)
            .contiguous()
        ),
        4 * 12 * 197 * 197 * 64,
    ),
    Case(
        "dense_layernorm",
        lambda t, f, x, w, r: f.layer_norm(f.linear(x, w) + r, (512,)),
        2 * 256 * 512 * 512,
        (1,),
    ),
    Case("patch_embed", lambda t, f, x, w: f.conv2d(x, w, None, 16), 2 * 384 * 196 * 768, (1,)),
    Case(
        "conv_first_nhwc",
        lambda t, f, x, w: nhwc(lambda y: f.conv2d(y, w.permute(3, 2, 0, 1), None, 2, 1), x),
        2 * 112 * 112 * 32 * 27,
        (1,),
    ),
    Case("conv_few_filters", lambda t, f, x, w: f.conv2d(x, w, None, 1, 1), 2 * 3 * 128 * 128 * 288, (1,)),
    Case(
        "conv_ohwi",
        lambda t, f, x, w: nhwc(lambda y: f.conv2d(y, w.permute(0, 3, 1, 2), None, 1, 1), x),
        2 * 4 * 196 * 80 * 96 * 9,
        (1,),
    ),
    Case(
        "conv_blocked",
        lambda t, f, x, w: (
            f.conv2d(
                x.permute(0, 1, 4, 2, 3).reshape(1, 64, 28, 28),
                w.permute(0, 5, 1, 4, 2, 3).reshape(128, 64, 3, 3),
            )
            .reshape(1, 8, 16, 26, 26)
            .permute(0, 1, 3, 4, 2)
            .contiguous()
        ),
        2 * 128 * 676 * 576,
        (1,),
    ),
    Case(
        "depthwise3x3_small_nchw",
        lambda t, f, x, w: f.conv2d(x, w, None, 1, 1, 1, 576),
        2 * 576 * 196 * 9,
        (1,),
    ),
    Case(
        "depthwise7x7_nhwc",
        lambda t, f, x, w: nhwc(lambda y: f.conv2d(y, w.permute(2, 3, 0, 1), None, 1, 3, 1, 192), x),
        2 * 784 * 192 * 49,
        (1,),
    ),
    Case(
        "separable_block",
        lambda t, f, x, d, w: (
            f.relu(nhwc(lambda y: f.conv2d(y, d.permute(2, 3, 0, 1), None, 1, 1, 1, 64), x)) @ w
        ),
        2 * 3136 * 64 * 137,
        (1, 2),
    ),
    Case(
        "conv_relu_pool",
        lambda t, f, x, w: f.max_pool2d(f.relu(f.conv2d(x, w)), 2),
        2 * 8 * 16 * 576 * 150,
        (1,),
    ),
    Case("fir", lambda t, f, x, w: f.conv1d(x[None, None], w[None, None])[0, 0], 2 * 64 * 200000, (1,)),
    Case(
        "gaussian_separable",
        lambda t, f, x, w: f.conv2d(f.conv2d(x[None, None], w.reshape(1, 1, 1, 5)), w.reshape(1, 1, 5, 1))[
            0, 0
        ],
        weights=(1,),
    ),
    Case("sobel_clamped", sobel),
    Case(
        "resize_bilinear", lambda t, f, x: f.interpolate(x, (100, 100), mode="bilinear", align_corners=True)
    ),
    Case(
        "reshape_heads", lambda t, f, x, b: (x + b).reshape(128, 3, 12, 64).permute(1, 2, 0, 3).contiguous()
    ),
    Case("flatten_dense", lambda t, f, x, w: f.linear(x.flatten(1), w), 2 * 16 * 256 * 3136, (1,)),
    Case("softmax_channels", lambda t, f, x: f.softmax(x, 1)),
    Case("sum_middle", lambda t, f, x: x.sum(1)),
    Case("norm3", lambda t, f, x: x.norm(dim=1)),
    Case(
        "rgb_to_grey",
        lambda t, f, x: ((x[..., 0].int() * 77 + x[..., 1].int() * 150 + x[..., 2].int() * 29) >> 8).to(
            t.uint8
        ),
    ),
    Case("transpose_bytes", lambda t, f, x: x.t().contiguous()),
    Case(
        "dense_s8_requantize",
        lambda t, f, x, w, s: t.round(t._int_mm(x, w.t()).float() * s).clamp(-128, 127).to(t.int8),
        2 * 64 * 768 * 768 / 4,
        (1, 2),
    ),
    Case("gemv_half", lambda t, f, x, w: f.linear(x.float(), w.float()), 2 * 2048 * 4096, (1,)),
    Case(
        "prefill_q4",
        lambda t, f, x, w, s: f.linear(
            x,
            (
                (
                    ((w.unsqueeze(-1) >> t.arange(0, 32, 4, dtype=t.int32)) & 15)
                    .reshape(1024, -1, 32)
                    .float()
                    - 7
                )
                * s.unsqueeze(-1)
            ).flatten(1),
        ),
        2 * 32 * 1024 * 1024,
        (1, 2),
    ),
    Case("min_plus", lambda t, f, a, b: (a[:, :, None] + b[None]).amin(1), 2 * 256**3),
    Case("mttkrp", lambda t, f, x, b, c: t.einsum("ijk,jr,kr->ir", x, b, c), 4 * 64 * 32 * 96 * 80),
    Case("outer_add", lambda t, f, a, b: t.outer(a, b)),
    Case(
        "squeeze_excite",
        lambda t, f, x, a, b: (
            x * t.sigmoid(f.linear(f.relu(f.linear(x.mean((2, 3)), a)), b))[:, :, None, None]
        ),
        weights=(1, 2),
    ),
    Case("avgpool3_nchw", lambda t, f, x: f.avg_pool2d(x, 3, 1, 1)),
    Case("softmax_half", lambda t, f, x: f.softmax(x, 1)),
    Case("dense_head", lambda t, f, x, w, b: f.linear(x, w, b), 2 * 8 * 1000 * 2048, (1, 2)),
    Case("matmul_prime", lambda t, f, a, b: a @ b, 2 * 251 * 769 * 383, (1,)),
    Case("matmul_batched_shared", lambda t, f, a, b: a @ b, 2 * 6 * 77 * 320 * 640, (1,)),
    Case(
        "attention_grouped",
        lambda t, f, q, k, v: f.scaled_dot_product_attention(
            q.reshape(1, 2, 384, 80), k[None], v[None]
        ).reshape(8, 96, 80),
        4 * 8 * 96 * 320 * 80,
    ),
    Case(
        "attention_windows",
        lambda t, f, q, k, v: f.scaled_dot_product_attention(q[None], k[None], v[None])[0],
        4 * 192 * 49 * 49 * 32,
    ),
    Case("conv5x5_nchw", lambda t, f, x, w: f.conv2d(x, w, None, 1, 2), 2 * 2 * 128 * 729 * 48 * 25, (1,)),
    Case("conv1x1_strided_nchw", lambda t, f, x, w: f.conv2d(x, w, None, 2), 2 * 512 * 784 * 256, (1,)),
    Case("conv1x7_nchw", lambda t, f, x, w: f.conv2d(x, w, None, 1, (0, 3)), 2 * 192 * 289 * 128 * 7, (1,)),
    Case(
        "conv_silu_wide_nchw",
        lambda t, f, x, w: f.silu(f.conv2d(x, w, None, 1, 1)),
        2 * 32 * 25600 * 144,
        (1,),
    ),
    Case(
        "depthwise_causal_1d",
        lambda t, f, x, w: f.conv1d(x, w, None, 1, 3, 1, 1536)[..., :256],
        2 * 1536 * 256 * 4,
        (1,),
    ),
    Case(
        "conv_weight_gradient",
        lambda t, f, x, g: f.conv2d(x.transpose(0, 1), g.transpose(0, 1)).transpose(0, 1).contiguous(),
        2 * 48 * 32 * 9 * 8 * 784,
    ),
    Case("maxpool5_same_nchw", lambda t, f, x: f.max_pool2d(x, 5, 1, 2)),
    Case(
        "layernorm_channels",
        lambda t, f, x, g: f.layer_norm(x.permute(0, 2, 3, 1), (192,), g).permute(0, 3, 1, 2).contiguous(),
        weights=(1,),
    ),
    Case("cosine_similarity", lambda t, f, a, b: f.cosine_similarity(a, b[None])),
    Case("logsumexp", lambda t, f, x: t.logsumexp(x, 1)),
    Case("adam_step", lambda t, f, p, g, m: p - 0.001 * (0.9 * m + 0.1 * g) / (t.sqrt(g * g + 1) + 1e-8)),
    Case("add_transposed", lambda t, f, a, b: a + b.t()),
    Case("permute_reversed", lambda t, f, x: x.permute(3, 2, 1, 0).contiguous()),
    Case(
        "rope_interleaved",
        lambda t, f, x, c, s: t.stack(
            (
                x[..., ::2] * c[:, None] - x[..., 1::2] * s[:, None],
                x[..., 1::2] * c[:, None] + x[..., ::2] * s[:, None],
            ),
            3,
        ).flatten(2),
    ),
    Case("low_rank", lambda t, f, x, a, b: x + x @ a @ b, 4 * 128 * 1024 * 16, (1, 2)),
]
