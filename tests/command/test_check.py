"""`tirc check`: each kind of expectation both holds and fails."""

import os
import pty
import xml.etree.ElementTree as xml
from pathlib import Path

import pytest
from support import MATMUL, SCHEDULE, TIRC, kernel, refused, run, tirc, write

RACE = MATMUL + "def schedule(sch):\n    sch.parallel(sch.get_loops('C')[2])\n"
CACHED = MATMUL + "def schedule(sch):\n    sch.cache_read('C', 'B', 'global')\n"
LOSSY = CACHED + "    sch.unsafe_set_dtype('B_global', 0, 'float16')\n"
ENDLESS = kernel('X: T.Buffer((1,), "uint32")', "while X[0] != T.uint32(1):\n    X[0] = X[0] * T.uint32(2)")
RECURRENCE = kernel(
    'X: T.Buffer((8,), "int32")',
    "for i in T.vectorized(8):\n    while X[i] > 0:\n        X[i] = X[i] - 7",
)
# The weights are loaded once, before the loop, and there are more of them than registers.
CROWDED = "TAPS = 40\n" + kernel(
    'X: T.Buffer((900, 8), "float32"), W: T.Buffer((TAPS, 8), "float32"), Y: T.Buffer((800, 8), "float32")',
    "for i in range(800):\n    for k in T.unroll(TAPS):\n        for j in T.vectorized(8):\n"
    "            Y[i, j] = Y[i, j] + X[i + k, j] * W[k, j]",
)


@pytest.mark.parametrize(
    ("text", "holds", "fails", "code"),
    [
        (
            MATMUL + SCHEDULE,
            "CHECK-SCHEDULED: vectorized({{4|8}})",
            "CHECK-SCHEDULED: parallel",
            "pattern-mismatch",
        ),
        (MATMUL + SCHEDULE, "CHECK-LOWERED-NOT: block", "CHECK-LOWERED-NOT: for", "pattern-mismatch"),
        (MATMUL + SCHEDULE, "CHECK-LLVM: <4 x float>", "CHECK-LLVM-COUNT-999: load", "pattern-mismatch"),
        (MATMUL + SCHEDULE, "CHECK-ASM: xmm", "CHECK-ASM: {{(}}", "pattern-mismatch"),
        (RACE, "EXPECT-ERROR: parallel-race", "EXPECT-ERROR: other", "parallel-race"),
        (RACE, "CHECK-ERROR: `C[", "CHECK-ERROR: something else", "pattern-mismatch"),
        (MATMUL, "STOP-AFTER: parse", "EXPECT-ERROR: parallel-race", "not-refused"),
        (MATMUL, "NOTE: any other comment", "CHECK-LOWERD: x", "bad-directive"),
        (MATMUL, "DEFINE: M=3", "STOP-AFTER: lower\n# CHECK-ASM: ret", "bad-directive"),
        (LOSSY, "STOP-AFTER: compile", "TARGET: host", "wrong-value"),
        (
            "# TARGET: x86-64-v3\n" + CACHED,
            "BUDGET: scratch-bytes=1024",
            "BUDGET: scratch-bytes=700",
            "over-budget",
        ),
        (RECURRENCE, "BUDGET: scalarised-loops=1", "BUDGET: scalarised-loops=0", "over-budget"),
        (
            "# TARGET: x86-64-v3\n" + CROWDED,
            "DEFINE: TAPS=4\n# BUDGET: spills=0",
            "BUDGET: spills=0",
            "over-budget",
        ),
    ],
    ids=lambda value: "kernel" if "prim_func" in value else value,
)
def test_expectations(text, holds, fails, code):
    assert tirc("check", write("k.tir", f"# {holds}\n{text}")).endswith("1 passed, 0 failed\n")
    assert f"error[{code}]" in tirc("check", write("k.tir", f"# {fails}\n{text}"), status=1)


def test_cases_and_targets_keep_their_lines():
    first = f"# TARGET: x86-64 x86-64-v2\n{MATMUL}# ---\n"
    report = tirc("check", write("k.tir", first + "# CHECK-SCHEDULED: absent\n" + MATMUL), status=1)
    assert f"k.tir:{first.count(chr(10)) + 1}:1: error" in report
    assert report.endswith("2 passed, 1 failed\n")


def test_a_trace_beside_the_kernel_is_its_schedule():
    tirc("schedule", write("own.tir", MATMUL + SCHEDULE), "--trace", "k.json")
    tirc("check", write("k.tir", "# CHECK-SCHEDULED: T.grid(12, 5, 9)\n" + MATMUL), "--round-trip")


def test_golden_files():
    write("k.tir", "# GOLDEN: scheduled\n" + MATMUL + SCHEDULE)
    assert "does not exist" in tirc("check", "k.tir", status=1)
    tirc("check", "k.tir", "--update")
    assert Path("k.scheduled.golden").read_text() == tirc("schedule", "k.tir")
    tirc("check", "k.tir")
    write("k.tir", Path("k.tir").read_text().replace("None, 4", "None, 5"))
    report = tirc("check", "k.tir", status=1)
    assert "error[golden-mismatch]" in report
    assert "\n+" in report


@pytest.mark.parametrize(("mark", "ending"), [("\ufeff", "\r\n"), ("", "\r")])
def test_files_from_other_systems(mark, ending):
    write("k.tir", f"# GOLDEN: scheduled\n{MATMUL}{SCHEDULE}# ---\n# CHECK-SCHEDULED: absent\n{MATMUL}")
    tirc("check", "k.tir", "--update", status=1)
    report = tirc("check", "k.tir", status=1)
    assert report.endswith("1 passed, 1 failed\n")
    for path in Path().glob("k.*"):
        path.write_bytes((mark + path.read_text().replace("\n", ending)).encode())
    assert tirc("check", "k.tir", status=1) == report


def test_a_hang_and_a_crash_take_nothing_else_down():
    write("kernels/endless.tir", ENDLESS)
    write("kernels/trap.tir", kernel('X: T.Buffer((1,), "int32")', 'T.call_extern("void", "abort")'))
    write("kernels/deep/fine.tir", MATMUL + SCHEDULE)
    report = tirc("check", "kernels", "--timeout", "2", status=1)
    assert "error[crashed]: checking kernels/endless.tir did not finish" in report
    assert report.endswith("1 passed, 2 failed\n")


def test_finding_nothing_is_a_failure():
    refused("nothing-to-check", "check", ".")
    refused("file-read", "check", "missing")


def test_reports_keep_text_as_text():
    name = 'a<b>&"c",%.tir'
    write(name, "# CHECK-SCHEDULED: ]]></failure>\x01\n" + MATMUL)
    annotations = tirc("check", name, "--format", "github", "--junit", "out.xml", status=1).splitlines()
    assert annotations[0].startswith('::error file=a<b>&"c"%2C%25.tir,line=1,')
    assert annotations[1:] == ["0 passed, 1 failed"]
    case = xml.parse("out.xml").find("testsuite[@failures='1']/testcase")
    assert case.get("name") == name
    assert "]]></failure>" in case.find("failure").text


def test_progress_is_shown_only_on_a_terminal():
    write("k.tir", f"{MATMUL}# ---\n{MATMUL}")
    assert run(TIRC, "check", "k.tir").stderr == ""
    screen, terminal = pty.openpty()
    run(TIRC, "check", "k.tir", stderr=terminal, env={"TERM": "xterm"})
    assert b"of 2" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
