"""Scripts, and traces in the forms of every TVM release."""

import ast
import json
from pathlib import Path

import pytest
from support import MATMUL, SCALE, SCHEDULE, TIRC, refused, run, tirc, write

GET_C = ["GetBlock", [], ["C", "main"], ["b0"]]
GET_LOOPS = ["GetLoops", ["b0"], [], ["l1", "l2", "l3"]]

EVERY_FIELD = """
c = sch.get_block("C")
i, j, k = sch.get_loops(c)
tiles = sch.sample_perfect_tile(i, n=2)
sch.annotate(c, "size", sch.sample_categorical([4, 8], [0.5, 0.5]))
sch.annotate(c, "mixed", [1, "a \\"b\\"", 2.0, {"k": "v"}])
sch.split(i, tiles)
cache = sch.cache_read(c, "B", "local", consumer_blocks=[c])
sch.transform_layout(c, "B_local", lambda v1, j: (j // 8, v1, IndexMap.AXIS_SEPARATOR, j % 8), pad_value=float("-inf"))
sch.transform_layout(c, "A", lambda i, k: (i ^ 1, k), assume_injective_transform=True)
sch.annotate_buffer_access(c, 0, "read", lambda i, j, k: [(0, 12), k])
"""


def scheduled(script, *options, kernel=MATMUL):
    return tirc("schedule", write("k.tir", kernel), "-e", script, *options)


def replayed(trace, *options, name="t.json"):
    text = trace if isinstance(trace, str) else json.dumps(trace)
    return tirc("replay", write("k.tir", MATMUL), write(name, text), *options)


def refused_trace(code, trace, *options):
    text = trace if isinstance(trace, str) else json.dumps(trace)
    return refused(code, "replay", write("k.tir", MATMUL), write("t.json", text), *options)


def refused_script(code, script, *options, kernel=MATMUL):
    return refused(code, "schedule", write("k.tir", kernel), "-e", script, *options)


def split_by(factor):
    return [[GET_C, GET_LOOPS, ["Split", ["l2", "None", factor], [], ["l4", "l5"]]], []]


@pytest.mark.parametrize("dialect", ["0.9", "0.11", "0.19", "0.21", "0.23", "0.25", "0.26", "0.27"])
@pytest.mark.parametrize("name", ["t.json", "t.py"])
def test_every_kind_of_field_replays_in_every_dialect(dialect, name):
    scheduled(EVERY_FIELD, "--trace", name, "--dialect", dialect)
    assert tirc("replay", "k.tir", name) == scheduled(EVERY_FIELD)


def test_a_buffer_is_recorded_in_one_form():
    forms = ['"B"', '("read", 1)', 'sch.get("C").reads[1].buffer']
    traces = set()
    for form in forms:
        scheduled(f'sch.transform_layout("C", {form}, lambda k, j: (j, k))', "--trace", "t.json")
        with open("t.json") as file:
            traces.add(file.read())
    assert len(traces) == 1
    assert json.loads(traces.pop())[0][1][2] == [1, 0, None, False]


def test_old_rows_are_short_and_may_be_indented():
    expected = scheduled('sch.split(sch.get_loops("C")[1], [None, 4])')
    assert replayed(split_by(4)) == expected
    assert replayed("\ufeff" + json.dumps(split_by(4), indent=2)) == expected


def test_an_old_graph_with_a_sampled_factor():
    def variable(name):
        return {"type_key": "tir.Var", "attrs": {"dtype": "int32", "name": str(name)}}

    def binary(kind):
        return {"type_key": kind, "attrs": {"a": "4", "b": "5", "dtype": "int32"}}

    nodes = [
        {"type_key": ""},
        {"type_key": "tir.IndexMap", "attrs": {"initial_indices": "2", "final_indices": "11"}},
        {"type_key": "Array", "data": [3, 4]},
        *map(variable, [6, 7, 8]),
        *({"type_key": "runtime.String", "repr_str": name} for name in ["k", "j", "v1"]),
        binary("tir.FloorDiv"),
        binary("tir.FloorMod"),
        {"type_key": "Array", "data": [9, 3, 10]},
    ]
    rows = [
        GET_C,
        ["SampleCategorical", [], [[2, 4], [0.5, 0.5]], ["v1"]],
        ["TransformLayout", ["b0"], [1, 0, json.dumps({"root": 1, "nodes": nodes})], []],
    ]
    expected = scheduled('sch.transform_layout("C", "B", lambda k, j: (j // 4, k, j % 4))')
    assert replayed([rows, [[1, 1]]]) == expected

    nodes[9]["attrs"]["a"] = "9"
    rows[2][2][2] = json.dumps({"root": 1, "nodes": nodes})
    assert "cyclic" in refused_trace("bad-trace", [rows, [[1, 1]]])


def test_the_python_of_tvm_0_9():
    text = 'b0 = sch.get_block(name="C", func_name="main")\n'
    text += 'sch.transform_layout(block=b0, buffer=("read", 1), index_map=lambda k, j: '
    text += "(k, floordiv(j, (int64)4), floormod(j, (int64)4),))\n"
    assert '(9, 5, 4), "float32"' in replayed(text, name="t.py").replace("T.int64(5), T.int64(4)", "5, 4")


def test_the_old_meaning_of_pad_einsum():
    old = replayed([[GET_C, ["PadEinsum", ["b0"], [[0, 4, 3]], []]], []])
    assert old == scheduled('sch.pad_einsum("C", [1, 24, 12])')


def test_the_fastest_record_of_a_workload():
    records = [(0, 2, [0.5]), (0, 4, [0.1, 0.3]), (0, 5, [1e10]), (0, 10, None), (3, 5, [1]), (4, 2, [1e10])]
    lines = [
        json.dumps([workload, [split_by(factor), secs, None, None]]) for workload, factor, secs in records
    ]
    assert replayed("\n".join(lines[:4])) == replayed(split_by(4))
    assert replayed(lines[0]) == replayed(split_by(2))
    assert replayed("\n".join(lines), "--workload", "3") == replayed(split_by(5))
    assert "`0`, `3` and `4`" in refused_trace("choose-workload", "\n".join(lines))
    assert "failed" in refused_trace("bad-trace", "\n".join(lines), "--workload", "4")


def test_upto_stops_a_trace_or_a_script():
    untouched = replayed([[], []])
    assert replayed(split_by(4), "--upto", "2") == untouched
    assert replayed(SCHEDULE, "--upto", "2", name="s.py") == replayed(split_by(4))


@pytest.mark.parametrize(
    ("code", "trace", "text"),
    [
        ("bad-trace", "[[[", "not valid JSON"),
        ("bad-trace", "", "not valid JSON"),
        ("bad-trace", ["1", "e30="], "database_tuning_record.json"),
        ("bad-trace", [[["GetBlock"]], []], "step 1"),
        ("bad-trace", [[GET_LOOPS], []], "no earlier step defines `b0`"),
        ("bad-trace", [[["GetBlock", [], ["C", "main", 1], ["b0"]]], []], "takes 2 attrs"),
        ("bad-argument", [[GET_C, ["Unroll", ["b0"], [], []]], []], "takes a loop, not a block"),
        ("bad-decision", [[GET_C], [[5, 1]]], "position of an instruction"),
        ("unknown-primitive", [[["Splitt", [], [], []]], []], "did you mean `Split`"),
        ("unknown-block", [[["GetBlock", [], ["CC", "main"], ["b0"]]], []], "did you mean `C`"),
        ("trace-mismatch", [[GET_C, ["GetLoops", ["b0"], [], ["l1"]]], []], "step 2"),
    ],
)
def test_a_trace_that_does_not_fit(code, trace, text):
    assert text in refused_trace(code, trace)


def test_a_step_that_a_release_lacks_is_refused_only_for_tvm():
    script = 'sch.set_axis_separator("C", "C", [1])'
    scheduled(script, "--trace", "t.json", "--dialect", "0.26")
    scheduled(script, "--trace", "t.json", "--dialect", "0.25", "--trace-format", "tvm")
    options = ["--trace", "t.json", "--dialect", "0.26", "--trace-format", "tvm"]
    assert "set_axis_separator" in refused_script("no-trace-form", script, *options)


def test_a_script_is_python():
    script = """
def tile(loop, *sizes):
    return sch.split(loop, [None, *sizes])

sch = tvm.tir.Schedule(main)
first, *rest = sch.get_loops("C")
for loop in rest[:1]:
    if sch.get(loop).extent % 4 == 0:
        tile(loop, 2 * 2)
print("extent", sch.get(first).extent)
"""
    done = run(TIRC, "schedule", write("k.tir", MATMUL), "-s", write("s.py", script))
    assert done.stdout == replayed(split_by(4))
    assert "extent 12" in done.stderr


def test_a_script_that_applies_nothing_is_refused():
    refused_script("no-schedule", "def my_schedule(sch):\n    sch.get_loops('C')")
    assert "is empty" in refused_script("no-schedule", "\n")


def test_a_refusal_points_at_the_argument():
    assert ":1:38: error" in refused_script("bad-argument", 'sch.split(sch.get_loops("C")[0], [1],"yes")')


def test_a_module_of_several_functions():
    module = MATMUL.replace("def main", "def product") + SCALE.replace("def main", "def scale")
    refused_script("ambiguous-function", 'sch.get_block("C")', kernel=module)
    assert "`product`" in refused_script("unknown-function", 'sch.work_on("prodct")', kernel=module)
    script = """
sch.work_on("product")
sch.unroll(sch.get_loops("C")[2])
sch.parallel(sch.get_loops(sch.get_block("B", func_name="scale"))[0])
"""
    text = scheduled(script, "--trace", "t.json", kernel=module)
    assert text.index("T.unroll") < text.index("def scale") < text.index("T.parallel")
    assert tirc("replay", "k.tir", "t.json") == text


def test_the_help_comes_from_the_declarations():
    assert "fuse(*loops, preserve_unit_iters=True)" in tirc("primitives")
    assert "one may be None" in tirc("primitives", "split")


def test_names_and_strings_stay_text_in_a_python_trace():
    name = "a\\\"'); import os #\n é"
    write("k.tir", MATMUL.replace('"C"):', f"{name!r}):"))
    printed = tirc(
        "schedule", "k.tir", "-e", f"sch.annotate({name!r}, {name!r}, [{name!r}])", "--trace", "t.py"
    )
    nodes = ast.walk(ast.parse(Path("t.py").read_text()))
    assert [node.value for node in nodes if isinstance(node, ast.Constant)].count(name) == 3
    assert tirc("replay", "k.tir", "t.py") == printed
