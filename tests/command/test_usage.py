"""Options, exit statuses, and the handling of files and terminals."""

import json
import os
import pty
import re
from pathlib import Path

import pytest
from support import MATMUL, SCHEDULE, TIRC, refused, run, tirc, write

TWO_FUNCTIONS = """\
@I.ir_module
class Module:
    @T.prim_func
    def ones(A: T.Buffer((4,), "int32")):
        for i in range(4):
            A[i] = 1

    @T.prim_func
    def twos(A: T.Buffer((4,), "int32")):
        for i in range(4):
            A[i] = 2
"""


def test_every_command_has_examples_in_its_help():
    commands = re.findall(r"^  ([a-z]+)  ", tirc("--help"), re.MULTILINE)
    assert {"schedule", "replay", "fmt", "lower", "build", "run", "verify", "bench", "check"} <= set(commands)
    for command in commands:
        assert f"Examples:\n  tirc {command}" in tirc(command, "--help")


def test_version():
    assert re.match(r"tirc \d+\.\d+\.\d+", tirc("--version"))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "required"),
        (["shedule", "k.tir"], "did you mean `schedule`"),
        (["schedule"], "kernel is required"),
        (["schedule", "k.tir", "--trac", "t.json"], "did you mean `--trace`"),
        (["build", "k.tir", "-o", "k.exe"], ".so, .o, .s or .ll"),
        (["fmt", "k.tir", "-D", "M"], "NAME=VALUE"),
        (["run", "k.tir", "--in", "a.npy"], "PARAMETER=FILE"),
        (["bench", "k.tir", "--threads", "0"], "--threads"),
        (["bench", "k.tir", "--target", "interp"], "`tirc run` only"),
    ],
)
def test_wrong_usage(arguments, message):
    write("k.tir", MATMUL)
    done = run(TIRC, *arguments, status=2)
    assert message in done.stderr
    assert done.stdout == ""


@pytest.mark.parametrize("trace", ["t.json", "t.py"])
def test_a_recorded_trace_replays(trace):
    printed = tirc("schedule", write("k.tir", MATMUL + SCHEDULE), "--trace", trace)
    assert "T.vectorized(4)" in printed
    assert tirc("replay", "k.tir", trace) == printed
    assert tirc("schedule", write("plain.tir", MATMUL), "-s", trace) == printed


def test_replay_stops_early_and_shows_steps():
    tirc("schedule", write("k.tir", MATMUL + SCHEDULE), "--trace", "t.json")
    assert "T.grid(12, 5, 4, 9)" in tirc("replay", "k.tir", "t.json", "--upto", "3")
    steps = tirc("replay", "k.tir", "t.json", "--steps")
    assert "sch.get_block(" in steps
    assert re.search(r"# step 3: .*sch\.split.*\n@@.*@@\n( .*\n)*-.*T\.grid\(12, 20, 9\)", steps)


def test_the_choice_of_schedule():
    write("own.tir", MATMUL + SCHEDULE)
    write("plain.tir", MATMUL)
    assert tirc("schedule", "plain.tir") == tirc("schedule", "own.tir", "-s", "auto")
    untouched = tirc("schedule", "own.tir", "-s", "none")
    assert "T.grid(12, 20, 9)" in untouched
    assert tirc("schedule", write("again.tir", untouched)) == untouched
    by_hand = tirc("schedule", "own.tir", "-e", "i, j, k = sch.get_loops('C')", "-e", "sch.parallel(i)")
    assert "T.parallel(12)" in by_hand
    assert "T.vectorized" not in by_hand


def test_defines_dialect_and_standard_input():
    printed = tirc("fmt", "-", "-D", "M=7", "--dialect", "0.26", input=MATMUL)
    assert "T.grid(7, 20, 9)" in printed
    assert "T.sblock(" in printed


def test_a_module_takes_func():
    write("two.tir", TWO_FUNCTIONS)
    assert "twos" in run(TIRC, "verify", "two.tir", status=1).stderr
    assert tirc("verify", "two.tir", "--func", "twos").startswith("ok")
    tirc("build", "two.tir", "-o", "two.o")
    assert re.findall(r"^int (\w+)\(", Path("two.h").read_text(), re.MULTILINE) == ["ones", "twos"]


def test_lowered_text_runs():
    lowered = tirc("lower", write("k.tir", MATMUL + SCHEDULE))
    assert "block" not in lowered
    assert tirc("verify", write("lowered.tir", lowered)).startswith("ok")


def test_bench_prints_json():
    timing = json.loads(
        tirc("bench", write("k.tir", MATMUL), "--json", "--seconds", "0.01", "--threads", "1")
    )
    assert 0 < timing["min_us"] <= timing["median_us"]
    assert timing["compile_ms"] > 0
    assert timing["threads"] == 1


def test_a_failed_command_leaves_files_as_they_were():
    write("k.tir", MATMUL + SCHEDULE)
    write("t.json", "old")
    refused("file-write", "schedule", "k.tir", "--trace", "t.json", "-o", "missing/out.tir")
    run(TIRC, "schedule", "k.tir", "-e", "sch.get_loops('D')", "--trace", "t.json", status=1)
    assert Path("t.json").read_text() == "old"
    assert sorted(os.listdir()) == ["k.tir", "t.json"]


def test_an_output_keeps_its_link_and_permissions():
    target = Path(write("target.tir", "old"))
    target.chmod(0o640)
    Path("link.tir").symlink_to(target)
    tirc("fmt", write("k.tir", MATMUL), "-o", "link.tir")
    assert Path("link.tir").is_symlink()
    assert "def main" in target.read_text()
    assert target.stat().st_mode & 0o777 == 0o640


def test_the_kernel_is_never_overwritten_with_less():
    write("k.tir", "# A comment.\n" + MATMUL)
    refused("would-lose-text", "fmt", "k.tir", "-o", "k.tir")
    refused("would-lose-text", "schedule", "k.tir", "-o", "./k.tir")
    tirc("fmt", write("clean.tir", tirc("fmt", "k.tir")), "-o", "clean.tir")


def test_a_full_disk_and_a_closed_pipe_are_errors():
    write("k.tir", MATMUL)
    with open("/dev/full", "w") as full:
        assert "No space left" in refused("file-write", "fmt", "k.tir", stdout=full)
    reader, writer = os.pipe()
    os.close(reader)
    assert "Broken pipe" in refused("file-write", "fmt", "k.tir", stdout=writer)
    os.close(writer)


def test_unreadable_and_endless_input():
    assert "No such file" in refused("file-read", "fmt", "missing.tir")
    assert "directory" in refused("file-read", "fmt", ".")
    refused("too-large", "fmt", "/dev/zero")


@pytest.mark.parametrize(("no_color", "is_coloured"), [("", True), ("1", False)])
def test_colour_on_a_terminal(no_color, is_coloured):
    screen, terminal = pty.openpty()
    run(TIRC, "fmt", "missing.tir", status=1, stderr=terminal, env={"TERM": "xterm", "NO_COLOR": no_color})
    assert (b"\x1b[" in os.read(screen, 4096)) == is_coloured
    os.close(screen)
    os.close(terminal)


@pytest.mark.parametrize(
    ("words", "expected"),
    [("sch", "schedule"), ("replay --up", "--upto"), ("build --target x86-64-v3", "x86-64-v3")],
)
def test_bash_completion(words, expected):
    line = f"COMP_WORDS=('{TIRC}' {words}); COMP_CWORD={len(words.split())}; _tirc; echo ${{COMPREPLY[@]}}"
    assert run("bash", "-c", tirc("completion", "bash") + line).stdout.split() == [expected]
