"""Schedule, its traces and layouts."""

import inspect
import pickle
import re
import runpy
import subprocess
from pathlib import Path

import numpy as np
import pytest
from kernels import DENSE, ROOT, ROWS, operands
from numpy.testing import assert_array_equal

import tirc
from tirc.script import tir as T

TIRC = Path(tirc.__file__).parents[2] / "bin" / "tirc"


def tile(sch, buffer="B"):
    block = sch.get_block("C")
    i, j, k = sch.get_loops(block=block)
    j0, j1 = sch.split(j, factors=[None, np.int64(8)])
    sch.reorder(j0, i, k, j1)
    sch.vectorize(loop=j1)
    width = 8
    sch.transform_layout(block, buffer, lambda k, j: (j // width, k, j % width))


def packed(b):
    return np.ascontiguousarray(b.reshape(24, 5, 8).transpose(1, 0, 2))


@pytest.mark.parametrize(
    "buffer", [lambda _: "B", lambda _: ("read", 1), lambda sch: sch.get("C").reads[1].buffer]
)
def test_buffers_by_name_tuple_or_object(buffer):
    sch = tirc.Schedule(DENSE)
    tile(sch, buffer(sch))
    a, b = operands()
    for kernel in [
        tirc.compile(sch),
        tirc.compile(sch.mod),
        tirc.compile(DENSE, sch.trace),
        tirc.compile(DENSE, tile),
    ]:
        assert tirc.structural_equal(kernel.function, sch.mod["main"])
        assert_array_equal(kernel(a, packed(b)), a @ b)


def test_the_command_prints_the_same_program_and_trace():
    Path("dense.tir").write_text(DENSE)
    sch = tirc.auto_schedule("dense.tir")
    printed = subprocess.check_output([TIRC, "schedule", "dense.tir", "--trace", "trace.py"], text=True)
    assert (printed, Path("trace.py").read_text()) == (sch.mod.script(), str(sch.trace))


def test_every_primitive_is_a_method_with_a_stub():
    stub = (Path(tirc.__file__).parent / "_native.pyi").read_text()
    listed = re.findall(
        r"^(\w+)\((.*)\)$", subprocess.check_output([TIRC, "primitives"], text=True), re.MULTILINE
    )
    assert len(listed) > 50
    for name, parameters in listed:
        signature = re.search(rf"def {name}\(self(.*)\) -> ", stub)[1]
        assert re.findall(r"(\w+): ", signature) == re.findall(r"(?:^|, )\*?([a-z]\w*)", parameters)
        assert name in inspect.getdoc(getattr(tirc.Schedule, name))


def test_a_trace_replays_in_every_form():
    sch = tirc.Schedule(DENSE, seed=3)
    tile(sch)
    loop = sch.get_loops("C")[1]
    sch.split(loop, sch.sample_perfect_tile(loop, n=2))
    names = {"tir": T, "T": T}
    exec(str(sch.trace), names)
    Path("trace.py").write_text(sch.trace.script("0.26"))
    for replay in [
        names["apply_trace"],
        sch.trace.apply_to_schedule,
        lambda other: tirc.Trace.apply_json_to_schedule(sch.trace.as_json(), other),
        lambda other: other.apply("trace.py"),
        lambda other: other.apply("\n".join(sch.trace.as_python())),
    ]:
        other = tirc.Schedule(DENSE)
        replay(other)
        assert other.mod.script() == sch.mod.script()
    assert str(pickle.loads(pickle.dumps(sch)).trace) == str(sch.trace)


def test_a_copy_is_independent_and_takes_the_same_handles(capsys):
    sch = tirc.Schedule(DENSE)
    i, j, _ = sch.get_loops("C")
    fork, before = sch.copy(), sch.trace
    fork.fuse(i, j)
    sch.split(i, np.array([3, 4]))
    assert (len(before), len(fork.trace), sch.get(j).extent.value) == (2, 3, 40)
    fork.show()
    assert re.search(r"T.grid\(480, 24\).*sch.fuse", capsys.readouterr().out, re.DOTALL)


def test_looking_into_the_program():
    sch = tirc.Schedule(ROWS)
    block = sch.get_sblock("B")
    i, j = sch.get_loops(block)
    assert isinstance(block, tirc.SBlockRV) and isinstance(i, tirc.LoopRV)
    assert {i, j} == set(sch.get_loops("B")) and i != j and i is not None
    extent = sch.get(j).extent
    assert (int(extent), extent == 8, extent > 9, list(range(extent // 4))) == (8, True, False, [0, 1])
    assert f"{extent} {extent:03d}" == "8 008"
    assert sch.get(i).extent == sch.get(block).writes[0].buffer.shape[0]
    assert (sch.get(block).name_hint, str(sch.get(i).extent * 2)) == ("B", "n * 2")
    with pytest.raises(tirc.ArgumentError, match="known only when the kernel runs"):
        bool(sch.get(i).extent > 4)
    with pytest.raises(AttributeError, match="did you mean `extent`"):
        _ = sch.get(i).extant
    factor = sch.sample_categorical([2, 4], [0.5, 0.5], decision=1)
    assert (sch.get(factor), int(sch.get(sch.split(j, [None, factor])[1]).extent)) == (4, 4)


@pytest.mark.parametrize(
    "index_map, pad_value, spelling",
    [
        (lambda *v: [*v[:-1], v[-1] // 16, v[-1] % 16], 0.0, "v_0, v_1 // 16, v_1 % 16"),
        (
            lambda i, j, n=16: (i, j // n, tirc.IndexMap.AXIS_SEPARATOR, j % n),
            T.undef(),
            "axis_separators=[2]",
        ),
        (lambda i, j: (T.int32(11) - i, j), None, "11 - i"),
        (lambda i, j: (i, j // 16, j % 16), lambda i, j, k: T.Cast("float32", k), 'T.Cast("float32", k)'),
        (
            tirc.IndexMap.from_func(lambda i, j: (j, i), inverse_index_map=lambda j, i: (i, j)),
            None,
            "inverse",
        ),
        ("NC->NC16c", T.float32(1), "% 16"),
        (tirc.BijectiveLayout("NC", "CN"), None, "lambda"),
    ],
)
def test_index_maps(index_map, pad_value, spelling):
    sch = tirc.Schedule(DENSE)
    sch.transform_layout("C", "C", index_map, pad_value=pad_value)
    assert spelling in str(sch.trace)


def test_a_refusal_explains_itself_and_changes_nothing():
    sch = tirc.Schedule(DENSE)
    k = sch.get_loops("C")[2]
    foreign = tirc.Schedule(DENSE).get_loops("C")[0]
    for step, kind, message in [
        (lambda: sch.parallel(k), tirc.ScheduleError, r"<text>:\d+:\d+: error\[parallel-race\](.|\n)*help: "),
        (lambda: sch.split(k, factor=[2]), tirc.ScheduleError, "`factor`"),
        (lambda: sch.split(k, [object()]), tirc.ScheduleError, "not an object of type object"),
        (lambda: sch.split(k, [None, 2**70]), tirc.ScheduleError, "more than 64 bits"),
        (lambda: sch.unroll(foreign), tirc.ScheduleError, "loop"),
        (lambda: sch.get_block("D"), tirc.ScheduleError, "`D`"),
        (lambda: sch.transform_layout("C", "B", lambda k: k), tirc.ScheduleError, "1"),
        (lambda: sch.transform_layout("C", "B", lambda k, j: 1 // 0), ZeroDivisionError, "zero"),
    ]:
        with pytest.raises(kind, match=message):
            step()
    assert len(sch.trace) == 2 and tirc.structural_equal(sch.mod, tirc.parse(DENSE))


def test_the_manual_runs():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/python.md").read_text(), re.DOTALL)
    assert len(blocks) >= 4
    Path("manual.py").write_text("\n".join(blocks))
    names = runpy.run_path("manual.py")
    assert isinstance(names["kernel"], tirc.Kernel)


def test_layouts():
    layout = tirc.Layout("NCHW16c")
    assert (len(layout), list(layout), layout[-1], "c" in layout, "D" in layout) == (
        5,
        [*"NCHWc"],
        "c",
        True,
        False,
    )
    assert (layout.index_of("W"), layout.index_of("D"), layout.factor_of("C"), layout.factor_of("N")) == (
        3,
        -1,
        16,
        -1,
    )
    assert pickle.loads(pickle.dumps(layout)) == layout != tirc.Layout("NCHW")
    pair = tirc.BijectiveLayout("NCHW", layout)
    assert pair.forward_shape((1, 35, 2, 3)) == [1, 3, 2, 3, 16]
    assert pair.backward_index(pair.forward_index([0, 17, 1, 2])) == [0, 17, 1, 2]
    assert pair.backward_shape([1, 3, 2, 3, 16]) == [1, 48, 2, 3]
    for wrong in [
        lambda: tirc.Layout("NCHW16"),
        lambda: tirc.BijectiveLayout("NC", "NH"),
        lambda: pair.forward_index([1]),
    ]:
        with pytest.raises(tirc.ArgumentError):
            wrong()


def test_layouts_convert_arrays():
    array = np.arange(210, dtype="int16").reshape(1, 35, 3, 2).transpose(0, 1, 3, 2)[:, ::-1]
    pair = tirc.BijectiveLayout("NCHW", "NCHW16c")
    blocked = pair.forward_array(array)
    padded = np.pad(array, [(0, 0), (0, 13), (0, 0), (0, 0)])
    assert_array_equal(blocked, padded.reshape(1, 3, 16, 2, 3).transpose(0, 1, 3, 4, 2), strict=True)
    assert_array_equal(pair.backward_array(blocked), padded)
    assert_array_equal(pair.backward_array(blocked, array.shape), array)
    crouton = tirc.relayout(array, "nhwc-8h2w32c2w-2d")
    assert_array_equal(tirc.relayout(crouton, "nhwc-8h2w32c2w-2d", backward=True, shape=array.shape), array)
