"""Compiling, and calling on arrays."""

import pickle
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from kernels import DENSE, ROWS, copying, kernel, operands, run_python
from numpy.testing import assert_array_equal

import tirc


class Lender:
    """An array of another library."""

    def __init__(self, array):
        self.array = array

    def __dlpack__(self, **options):
        return self.array.__dlpack__(**options)


class OldLender(Lender):
    def __dlpack__(self):
        return self.array.__dlpack__()


@pytest.fixture(scope="module")
def dense():
    return tirc.compile(DENSE)


@pytest.mark.parametrize("schedule", [None, "auto", "none", "sch.reorder(*sch.get_loops('C')[::-1])"])
@pytest.mark.parametrize("target", ["host", "interp", "hexagon-v68"])
def test_every_schedule_gives_the_product(schedule, target):
    a, b = operands()
    assert_array_equal(tirc.compile(DENSE, schedule, target)(a, b), a @ b)


def test_a_path_and_defines():
    Path("dense (1).tir").write_bytes(b"\xef\xbb\xbf" + DENSE.replace("\n", "\r\n").encode())
    a, b = operands(m=5)
    for path in ["dense (1).tir", Path("dense (1).tir")]:
        assert_array_equal(tirc.compile(path, defines={"M": 5})(a, b), a @ b)


def test_the_files_own_schedule_is_the_default():
    text = DENSE + "\ndef schedule(sch):\n    sch.split(sch.get_loops('C')[1], [None, 5])\n"
    assert "T.grid(12, 8, 5, 24)" in tirc.compile(text).function.script()
    assert "T.grid(12, 8, 5, 24)" not in tirc.compile(text, "auto").function.script()


@pytest.mark.parametrize("wrap", [lambda x: x, Lender, OldLender, lambda x: x.__dlpack__()])
def test_outputs_are_written_in_place(dense, wrap):
    a, b = operands()
    c = np.full((12, 40), np.nan, "float32")
    given = wrap(c)
    assert dense(wrap(a), wrap(b), given) is given
    assert_array_equal(c, a @ b)


def test_a_call_keeps_no_reference(dense):
    a, b = operands()
    before = sys.getrefcount(a)
    for _ in range(10):
        dense(a, b), dense(Lender(a), b), dense(OldLender(a), B=b)
        with pytest.raises(tirc.ArgumentError):
            dense(Lender(a), a)
    assert sys.getrefcount(a) == before


def test_arguments_by_keyword_and_inputs_alone():
    rows = tirc.compile(ROWS)
    for n in [3, 0, 1, 70, 3]:
        a = np.arange(n * 8, dtype="float32").reshape(n, 8)
        for b in [rows(a, 2), rows(a, None, 2.0), rows(a, factor=np.float32(2)), rows(factor=2, a=a, n=n)]:
            assert_array_equal(b, a * 2, strict=True)


def test_several_outputs_and_a_size_that_no_input_has():
    text = kernel(
        "a: T.handle, b: T.handle",
        """
        n = T.int64()
        A = T.match_buffer(a, (n,), "int64")
        B = T.match_buffer(b, (n * 2,), "bool")
        for i in range(n):
            A[i] = i
            B[i * 2] = True
        """,
    )
    ramp = tirc.compile(text)
    a, b = ramp(n=3)
    assert (a.tolist(), b.tolist()) == ([0, 1, 2], [True, False] * 3)
    assert ramp(B=np.zeros(4, bool))[0].tolist() == [0, 1]
    with pytest.raises(tirc.ArgumentError, match="nothing gives `n` its value\nhelp: pass it by keyword"):
        ramp()


def test_a_scalar_parameter_that_is_a_size():
    text = kernel(
        "a: T.handle, b: T.handle, n: T.int32",
        """
        A = T.match_buffer(a, (n,), "int32")
        B = T.match_buffer(b, (n,), "int32")
        for i in range(n): B[i] = A[i] + n
        """,
    )
    add = tirc.compile(text)
    a = np.zeros(3, "int32")
    assert add(a).tolist() == add(a, np.empty_like(a)).tolist() == add(a, None, 3).tolist() == [3] * 3
    with pytest.raises(tirc.ArgumentError, match=r"`A` has shape \(4,\)"):
        add(a, n=4)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint16", "int32", "uint64", "float16", "float64"])
def test_dtypes(dtype):
    a = np.array([0, 1, 1, 3, 4, 5]).astype(dtype)
    reverse = tirc.compile(copying(dtype))
    assert_array_equal(reverse(a), a[::-1], strict=True)
    assert_array_equal(reverse(Lender(a)), a[::-1], strict=True)


def test_the_lanes_of_a_vector_are_a_last_dimension():
    a = np.arange(24, dtype="float32").reshape(6, 4)
    assert_array_equal(tirc.compile(copying("float32x4"))(a), a[::-1], strict=True)


@pytest.mark.parametrize(
    "dtype, good, bad",
    [
        ("int8", [-128, 127, np.int64(5), True], [128, 1.5, "1", np.zeros(2)]),
        ("uint64", [0, 2**64 - 1], [-1, 2**64]),
        ("bool", [True, np.bool_(False)], [2]),
        ("float64", [0.1, 3, 2**63, 10**30], ["x"]),
    ],
)
def test_scalars(dtype, good, bad):
    store = tirc.compile(kernel(f'x: T.{dtype}, A: T.Buffer((1,), "{dtype}")', "A[0] = x"))
    assert [store(x)[0] for x in good] == [np.array(x, dtype) for x in good]
    for x in bad:
        with pytest.raises(tirc.ArgumentError, match="`x`"):
            store(x)


def test_symbolic_strides_take_views():
    text = kernel(
        "a: T.handle, b: T.handle",
        """
        s, t, u = T.int32(), T.int32(), T.int32()
        A = T.match_buffer(a, (3, 4), "int32", strides=(s, t))
        B = T.match_buffer(b, (3, 4), "int32", strides=(u, 1))
        for i, j in T.grid(3, 4): B[i, j] = A[i, j]
        """,
    )
    copy = tirc.compile(text)
    whole = np.arange(120, dtype="int32").reshape(10, 12)
    for view in [whole[1:7:2, 2:6], whole[:4, :3].T, np.broadcast_to(whole[0, :4], (3, 4))]:
        assert_array_equal(copy(view), view)
    frame = np.zeros((5, 6), "int32")
    copy(whole[:3, :4], frame[1:4, 1:5])
    assert_array_equal(frame, np.pad(whole[:3, :4], 1))
    with pytest.raises(tirc.ArgumentError, match="the elements of the output `B` overlap"):
        copy(whole[:3, :4], np.lib.stride_tricks.as_strided(frame, (3, 4), (8, 4)))


def read_only(array):
    array.flags.writeable = False
    return array


def blank():
    return np.zeros((12, 40), "float32")


def overlapping(a, b):
    memory = np.zeros(b.size + 12 * 40 - 1, "float32")
    return a, memory[: b.size].reshape(b.shape), memory[b.size - 1 :].reshape(12, 40)


@pytest.mark.parametrize(
    "arguments, message",
    [
        (lambda a, b: (a, b.astype("float64")), "`B` has dtype float32 .* has dtype float64"),
        (lambda a, b: (a, b.astype(">f4")), "`B` has dtype >f4"),
        (lambda a, b: (a, Lender(b.astype("complex64"))), "`B` has dtype"),
        (lambda a, b: (a, b[:23]), r"`B` has shape \(24, 40\), but the array has shape \(23, 40\)"),
        (lambda a, b: (a.ravel(), b), "`A` has dtype float32 and shape"),
        (
            lambda a, b: (a, np.asfortranarray(b)),
            r"`B` has the strides \(40, 1\), but the array has \(1, 24\)",
        ),
        (lambda a, b: (a[::-1], b), "`A` has a negative stride"),
        (lambda a, b: (np.zeros(a.shape, "f4,i1")["f0"], b), "`A` are not whole elements"),
        (
            lambda a, b: (np.zeros(a.nbytes + 1, "u1")[1:].view("f4").reshape(a.shape), b),
            "`A` is not aligned",
        ),
        (lambda a, b: (a, b, read_only(blank())), "the output `C` is read-only"),
        (lambda a, b: (a, b, Lender(read_only(blank()))), "`C`"),
        (overlapping, "the output `C` overlaps `B`"),
        (
            lambda a, b: (a, b.tolist()),
            "`B` takes an array that has `__dlpack__`, not an object of type list",
        ),
        (lambda a, b: (a,), "the input `B` is missing"),
        (lambda a, b: (a, b, blank(), a), "takes 3 arguments, but 4 were given"),
    ],
)
def test_a_wrong_array_is_named(dense, arguments, message):
    a, b = operands()
    dense(a, b, blank())
    for _ in range(2):
        with pytest.raises(tirc.ArgumentError, match=message):
            dense(*arguments(a, b))
    assert_array_equal(dense(read_only(a), b), a @ b)


def test_only_compile_makes_a_kernel():
    for make in [tirc.Kernel, lambda: tirc.Kernel.__new__(tirc.Kernel), lambda: object.__new__(tirc.Kernel)]:
        with pytest.raises(TypeError):
            make()


def test_wrong_keywords(dense):
    a, b = operands()
    with pytest.raises(TypeError, match="no parameter `D`"):
        dense(a, b, D=a)
    with pytest.raises(ValueError, match="`A` is given twice"):
        dense(a, b, A=a)
    with pytest.raises(UnicodeEncodeError):
        dense(**{"\udc80": a})


@pytest.mark.parametrize("target", ["host", "interp", "hexagon-v68"])
def test_constants_are_copied_and_packed(target):
    a, b = operands(64, 256, 256)
    weights = np.asfortranarray(b)
    sizes = {"M": 64, "N": 256, "K": 256} if target == "host" else {"M": 4, "N": 256, "K": 256}
    layer = tirc.compile(DENSE, target=target, constants={"B": weights}, defines=sizes)
    weights[:] = 0
    a = a[: sizes["M"]]
    assert_array_equal(layer(a), a @ b)
    assert_array_equal(pickle.loads(pickle.dumps(layer))(a, np.empty_like(a)), a @ b)
    with pytest.raises(tirc.ArgumentError, match="`B` is a constant operand"):
        layer(a, B=b)


@pytest.mark.parametrize(
    "call, kind, code",
    [
        (lambda: tirc.compile("absent.tir"), tirc.FileError, "file-read"),
        (lambda: tirc.compile(DENSE, "absent.json"), OSError, "file-read"),
        (lambda: tirc.compile(DENSE.replace("vk]", "vk")), tirc.ParseError, "syntax"),
        (lambda: tirc.compile(DENSE, target="x86-65"), tirc.ArgumentError, "unknown-target"),
        (lambda: tirc.compile(DENSE, threads=-1), tirc.ArgumentError, "bad-argument"),
        (lambda: tirc.compile(DENSE, function="other"), tirc.Error, "no-function"),
        (lambda: tirc.compile(DENSE, constants={"C": blank()}), tirc.Error, "bad-argument"),
        (lambda: tirc.compile(DENSE, constants={"B": np.zeros(3)}), tirc.Error, "bad-argument"),
        (lambda: tirc.compile(DENSE, constants=["B"]), tirc.ArgumentError, "bad-argument"),
        (lambda: tirc.compile(7), tirc.ArgumentError, "bad-argument"),
        (lambda: tirc.compile(DENSE, 7), tirc.ArgumentError, "bad-argument"),
        (
            lambda: tirc.compile(DENSE, "sch.parallel(sch.get_loops('C')[2])"),
            tirc.ScheduleError,
            "parallel-race",
        ),
        (lambda: tirc.compile(copying("int8").replace("5 - i", "6 - i")), tirc.CompileError, "out-of-range"),
        (
            lambda: tirc.compile(kernel("x: T.int32", "assert x > 0, 'no'"))(0),
            tirc.KernelError,
            "kernel-failed",
        ),
    ],
)
def test_errors_are_typed(call, kind, code):
    with pytest.raises(kind) as caught:
        call()
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (type(copy), copy.code, str(copy)) == (type(caught.value), code, str(caught.value))
    assert f"error[{code}]: {copy.message}" in str(copy)


def test_threads_compile_and_call_at_once():
    rows = tirc.compile(ROWS)
    shared = tirc.compile(DENSE, defines={"M": 96, "N": 128, "K": 64})

    def work(number):
        a, b = operands(m=number + 1)
        assert_array_equal(tirc.compile(DENSE, defines={"M": number + 1})(a, b), a @ b)
        a, b = operands(96, 128, 64)
        for turn in range(30):
            assert_array_equal(shared(a + number, b), (a + number) @ b)
            assert_array_equal(rows(np.ones((turn, 8), "float32"), number), np.full((turn, 8), number))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(8)))


def test_python_runs_while_a_kernel_does():
    """The kernel counts in memory. With the GIL held, Python could see only the first and last counts."""
    text = kernel('A: T.Buffer((64,), "int32"), n: T.int32', "for i in range(n): A[i % 64] = A[i % 64] + 1")
    count = tirc.compile(text, "none")
    a = np.zeros(64, "int32")
    thread = threading.Thread(target=count, args=(a, 64 * 4_000_000))
    thread.start()
    seen = set()
    while thread.is_alive():
        seen.add(int(a[0]))
    assert seen - {0, 4_000_000}


def test_bound_threads_leave_the_plan_as_it_was(monkeypatch):
    monkeypatch.setenv("OMP_PROC_BIND", "true")
    program = """
        import tirc
        from kernels import DENSE
        first, second = (tirc.compile(DENSE, defines=dict(M=128, N=128, K=128)) for _ in range(2))
        print(tirc.structural_equal(first.function, second.function))
        """
    assert run_python(program) == "True\n"


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_after_the_threads_have_started(method):
    program = f"""
        import multiprocessing, tirc
        from kernels import DENSE, operands

        def make():
            return tirc.compile(DENSE, defines=dict(M=128, N=128, K=128), threads=2)

        def check(kernel):
            a, b = operands(128, 128, 128)
            return bool(((kernel or inherited)(a, b) == a @ b).all())

        inherited = make()
        if __name__ == "__main__":
            assert "T.parallel" in inherited.function.script() and check(None)
            with multiprocessing.get_context("{method}").Pool(2) as pool:
                print(pool.map(check, [None, inherited, pool.apply(make)]))
        """
    assert run_python(program) == "[True, True, True]\n"
