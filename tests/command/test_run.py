"""Arrays, sizes and guard pages."""

import io
import resource
import zipfile
from pathlib import Path

import numpy as np
import pytest
from support import GATHER, MATMUL, PACKING, SCALE, SCHEDULE, call, kernel, operands, refused, tirc, write

A, B = operands()


def run_matmul(*inputs):
    tirc("run", write("k.tir", MATMUL + SCHEDULE), *inputs, "--out", "C=c.npy")
    np.testing.assert_array_equal(np.load("c.npy"), A @ B)


@pytest.mark.parametrize("form", [np.asarray, np.asfortranarray, lambda array: array.astype(">f4")])
@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
def test_forms_of_npy(form, version):
    for name, array in [("a.npy", A), ("b.npy", B)]:
        with open(name, "wb") as file:
            np.lib.format.write_array(file, form(array), version)
    run_matmul("--in", "A=a.npy", "--in", "1=b.npy")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_forms_of_npz(save):
    save("named.npz", A=A, B=B)
    save("positional.npz", A, B)
    run_matmul("--in", "named.npz")
    run_matmul("--in", "positional.npz")
    run_matmul("--in", "A=named.npz", "B=named.npz")


def test_an_npz_is_zip64_only_where_its_end_says_so(monkeypatch):
    np.savez("lookalike.npz", A=A, B=B, **{"PK\6\7 a locator? ": A})
    run_matmul("--in", "A=lookalike.npz", "B=lookalike.npz")
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 0)
    np.savez("large.npz", A=A, B=B)
    Path("large.npz").write_bytes(Path("large.npz").read_bytes()[:-6] + b"\xff" * 4 + b"\0\0")
    run_matmul("--in", "large.npz")


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int64", "uint64", "float16", "float64"])
def test_every_type_passes_through(dtype):
    array = np.arange(6).reshape(2, 3).astype(dtype)
    text = kernel(f'X: T.Buffer((2, 3), "{dtype}"), Y: T.Buffer((), "{dtype}")', "Y[()] = X[1, 2]")
    result = call(text, X=array)["Y"]
    assert (result.dtype, result.shape, result) == (array.dtype, (), array[1, 2])


def test_bfloat16_and_vector_elements():
    text = kernel('X: T.Buffer((2,), "bfloat16x4"), Y: T.Buffer((1,), "bfloat16x4")', "Y[0] = X[0] + X[1]")
    bits = (np.arange(8, dtype="float32").view("uint32") >> 16).astype("uint16").reshape(2, 4)
    result = (call(text, X=bits)["Y"].astype("uint32") << 16).view("float32")
    assert result.tolist() == [[4, 6, 8, 10]]


@pytest.mark.parametrize("target", ["host", "interp"])
def test_sizes_come_from_the_arrays(target):
    result = call(SCALE, "--target", target, "--arg", "factor=1.5", A=np.float32([2, 4, 6]))
    assert result["B"].tolist() == [3, 3, 6, 6, 9, 9]


@pytest.mark.parametrize("target", ["host", "interp"])
def test_declared_strides_are_arranged(target):
    body = """
        n, pitch = T.int32(), T.int32()
        X = T.match_buffer(x, (n * 2, 3), "int32", strides=(pitch, 1))
        Y = T.match_buffer(y, (n * 2, 3), "int32", strides=(7, 2), elem_offset=5)
        for i, j in T.grid(n * 2, 3):
            Y[i, j] = X[i, j] + n
    """
    array = np.arange(12, dtype="int32").reshape(4, 3)
    result = call(kernel("x: T.handle, y: T.handle", body), "--target", target, "--arg", "pitch=4", X=array)
    np.testing.assert_array_equal(result["Y"], array + 2)


def test_constant_operands_are_packed_ahead():
    np.testing.assert_array_equal(call(MATMUL + PACKING, "--const", "B", A=A, B=B)["C"], A @ B)
    lowered = tirc("lower", "kernel.tir", "--const", "B")
    assert "def main_pack_B(" in lowered
    assert "B_packed: T.Buffer((5, 9, 4)" in lowered
    assert "pack" not in tirc("lower", "kernel.tir", "--const", "A")
    assert "writes it" in refused("bad-argument", "lower", "kernel.tir", "--const", "C")


def test_arguments_that_do_not_fit():
    write("k.tir", MATMUL)
    write("scale.tir", SCALE)
    for name, array in {"a": A, "b": B, "wide": A.astype("float64"), "row": A[0]}.items():
        np.save(name, array)
    assert "`B`" in refused("missing-argument", "run", "k.tir", "--in", "A=a.npy")
    assert "A, B, C" in refused("unknown-parameter", "run", "k.tir", "--in", "X=a.npy")
    assert "float64" in refused("bad-argument", "run", "k.tir", "--in", "A=wide.npy", "B=b.npy")
    assert "(9, 20)" in refused("bad-argument", "run", "k.tir", "--in", "A=b.npy", "B=b.npy")
    assert "twice" in refused("bad-argument", "run", "k.tir", "--in", "A=a.npy", "0=a.npy")
    scale = ["run", "scale.tir", "--in", "A=row.npy"]
    assert "--arg factor=" in refused("missing-argument", *scale)
    assert "`much`" in refused("bad-argument", *scale, "--arg", "factor=much")
    assert "(4,)" in refused("bad-argument", *scale, "--arg", "factor=1", "n=4")
    assert "factor, n" in refused("unknown-parameter", *scale, "--arg", "m=4")


def saved(save, array):
    file = io.BytesIO()
    save(file, array)
    return file.getvalue()


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"", "empty"),
        (b"1,2,3\n4,5,6\n", "not a NumPy file"),
        (saved(np.save, A)[:-1], "truncated"),
        (saved(np.save, A)[:40], "truncated"),
        (saved(np.save, A).replace(b"(12, 9)", b"(-2, 9)"), "shape"),
        (saved(np.save, A).replace(b"(12, 9), }      ", b"(120000000, 9),}"), "truncated"),
        (saved(np.savez, A)[:-30], "damaged"),
        (saved(np.savez, A).replace(b"NUMPY", b"NUMPI"), "damaged"),
        (saved(np.save, A.astype("complex64")), "complex"),
        (saved(np.save, np.array([None])), "objects"),
    ],
    ids=lambda value: value if isinstance(value, str) else "file",
)
def test_damaged_array_files(contents, cause):
    Path("a.npy").write_bytes(contents)
    assert cause in refused("bad-array-file", "run", write("k.tir", MATMUL), "--in", "A=a.npy")


@pytest.mark.parametrize("size", [2**31 - 1, 2**33])
def test_arrays_beyond_memory_are_refused(size):
    def cap_memory():
        resource.setrlimit(resource.RLIMIT_AS, (2 << 30, 2 << 30))

    text = kernel(f'X: T.Buffer((T.int64({size}), T.int64({size >> 22})), "int8")', "X[0, 0] = T.int8(1)")
    refused("too-large", "run", write("k.tir", text), preexec_fn=cap_memory, timeout=20)


@pytest.mark.parametrize(
    ("index", "side"), [(10, "past the end"), (2**28, "past the end"), (-5000, "before")]
)
def test_an_overrun_is_reported(index, side):
    np.savez("in.npz", A=np.zeros(10, "float32"), J=np.int32([0, 1, index, 3]))
    message = refused("out-of-range", "run", write("k.tir", GATHER), "--in", "in.npz", "--out", "B=b.npy")
    assert side in message
    assert "`A`" in message
    assert not Path("b.npy").exists()


def test_layout_describes_and_converts():
    text = tirc("layout", "NCHW", "NCHW16c", "--shape", "1,35,8,8", "--index", "0,17,2,3")
    assert "(1, 3, 8, 8, 16)" in text
    assert "832 of 3072" in text
    assert "(0, 1, 2, 3, 1)" in text
    assert "(1, 1, 3, 2, 8, 2, 32, 2)" in tirc("layout", "nhwc-8h2w32c2w-2d", "--shape", "1,5,9,40")

    array = np.arange(60, dtype="int16").reshape(2, 5, 2, 3)
    np.save("a.npy", array)
    tirc("layout", "NCHW", "NCHW4c", "--in", "a.npy", "-o", "b.npy")
    padded = np.pad(array, [(0, 0), (0, 3), (0, 0), (0, 0)])
    np.testing.assert_array_equal(np.load("b.npy"), padded.reshape(2, 2, 4, 2, 3).transpose(0, 1, 3, 4, 2))
    backward = ["layout", "NCHW", "NCHW4c", "--backward", "--in", "b.npy", "-o", "c.npy"]
    tirc(*backward)
    np.testing.assert_array_equal(np.load("c.npy"), padded)
    tirc(*backward, "--shape", "2,5,2,3")
    np.testing.assert_array_equal(np.load("c.npy"), array)
