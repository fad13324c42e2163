"""`tirc tune` and its database. Hexagon's packets are exact, so no test depends on a timing."""

import fcntl
import json
import signal
import subprocess
from pathlib import Path

import pytest
from support import MATMUL, SCALE, TIRC, kernel, refused, run, tirc, write

HEXAGON = ["--target", "hexagon-v68"]
SPLIT = [[["GetBlock", [], ["C", "main"], ["b0"]], ["GetLoops", ["b0"], [], ["l1", "l2", "l3"]]], []]


def records(path="db.jsonl"):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def tune(*options, text=MATMUL, budget="0.3s"):
    return tirc("tune", write("k.tir", text), "--budget", budget, "--db", "db.jsonl", *options)


def marked(record, factor, **changes):
    """A line whose plan is easy to recognise."""
    split = ["Split", ["l3", "None", factor], [1, 0], ["l4", "l5"]]
    return json.dumps(record | {"choices": [1], "trace": [[*SPLIT[0], split], []]} | changes) + "\n"


def factor_used(text=MATMUL, *options):
    """Of the marked plan that `auto` takes from the database, or None."""
    run(
        TIRC,
        "schedule",
        write("use.tir", text),
        "-s",
        "auto",
        "--db",
        "db.jsonl",
        "--trace",
        "t.json",
        *options,
    )
    steps = json.loads(Path("t.json").read_text())[0]
    return steps[2][1][2] if len(steps) == 3 else None


@pytest.fixture(scope="module")
def record(tmp_path_factory):
    path = write(tmp_path_factory.mktemp("tune") / "k.tir", MATMUL)
    return json.loads(tirc("tune", path, "--budget", "1ms", "--json"))


@pytest.mark.parametrize("options", [[], ["--const", "B", "--threads", "1"], HEXAGON])
def test_the_database_and_the_trace_give_the_same_right_plan(options):
    assert "candidate" in tune("--trace", "best.py", *options, budget="1s")
    (found,) = records()
    assert (found["version"], found["name"]) == (1, "k") and found["cost"] <= found["untuned_cost"]
    printed = run(TIRC, "schedule", "k.tir", "-s", "auto", "--db", "db.jsonl", *options)
    assert (printed.stdout, printed.stderr) == (tirc("schedule", "k.tir", "-s", "best.py", *options), "")
    tirc("verify", "k.tir", "--db", "db.jsonl", *options)


def test_hexagon_minimises_packets():
    text = MATMUL.replace("float32", "int32").replace("N = 20", "N = 96")
    tune(*HEXAGON, text=text, budget="3s")
    (found,) = records()

    def packets(*options):
        return json.loads(tirc("bench", "k.tir", "--json", *HEXAGON, *options))["packets"]

    assert (found["unit"], found["cpu"]) == ("packets", "")
    assert packets("--db", "db.jsonl") == found["cost"] <= found["untuned_cost"] == packets()


def test_a_record_is_keyed_by_structure_target_threads_and_constants(record):
    write("db.jsonl", marked(record, 3))
    renamed = "# A comment.\n" + MATMUL.replace("vi", "row").replace("A", "Left").replace("main", "dense")
    assert factor_used() == factor_used(renamed) == factor_used(MATMUL.replace("T.block", "T.sblock")) == 3
    module = renamed + MATMUL.replace("main", "other").replace("+ A", "- A")
    assert factor_used(module, "--func", "dense") == 3
    for options in [
        ["-D", "M=13"],
        ["--threads", record["threads"] + 1],
        ["--target", "x86-64"],
        ["--const", "B"],
    ]:
        assert factor_used(MATMUL, *options) is None
    for old, new in [("float32", "float64"), ("+ A", "- A"), ("A[vi, vk]", "A[vi, 0]"), ("(0)", "(1)")]:
        assert factor_used(MATMUL.replace(old, new)) is None
    assert "has no record" in run(TIRC, "schedule", "use.tir", "--db", "db.jsonl").stderr


def test_costs_from_other_cpus_are_never_compared(record):
    others = marked(record, 5, cpu="A", cost=1e-9) + marked(record, 7, cpu="B", cost=1e9)
    write("db.jsonl", others)
    assert factor_used() == 7
    write("db.jsonl", marked(record, 2, cost=1) + marked(record, 3, cost=1e6) + others)
    assert factor_used() == 3


def test_a_stale_record_gives_way_to_auto(record):
    write("db.jsonl", marked(record, 3).replace('"C"', '"gone"'))
    done = run(TIRC, "schedule", write("k.tir", MATMUL), "--db", "db.jsonl")
    assert "no longer applies" in done.stderr and done.stdout == tirc("schedule", "k.tir")
    tune()
    assert len(records()) == 2


def test_a_write_that_was_cut_anywhere_loses_only_itself(record):
    whole, cut = marked(record, 3), marked(record, 5)
    for length in [1, 5, 11, 40, len(cut) - 2]:
        write("db.jsonl", whole + cut[:length])
        assert factor_used() == 3
    write("db.jsonl", whole + cut[:40] + "\0" * 30)
    tune("--threads", "7", budget="1ms")
    assert json.loads(Path("db.jsonl").read_text().splitlines()[2])["threads"] == 7 and factor_used() == 3


def test_a_database_as_an_editor_saves_it(record):
    line = json.dumps(json.loads(marked(record, 3)), sort_keys=True)
    Path("db.jsonl").write_bytes(f"\ufeff\r\n  {line} \r\n\r\n".encode())
    assert factor_used() == 3


def test_writers_wait_for_one_another():
    write("k.tir", MATMUL)
    command = [TIRC, "tune", "k.tir", "--budget", "1ms", "--db", "db.jsonl", "--threads", "1", "-D"]
    with open("db.jsonl", "w") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        tuners = [subprocess.Popen([*command, f"M={m}"], stdout=subprocess.DEVNULL) for m in range(1, 7)]
        with pytest.raises(subprocess.TimeoutExpired):
            tuners[0].wait(0.3)
    assert [tuner.wait(120) for tuner in tuners] == [0] * 6
    assert len({found["kernel"] for found in records()}) == 6


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_keeps_the_best_so_far(interrupt):
    sizes = ["-DM=200", "-DN=300", "-DK=400"]
    command = [
        TIRC,
        "tune",
        write("k.tir", MATMUL),
        *sizes,
        "--budget",
        "1h",
        "--db",
        "db.jsonl",
        "--trace",
        "t.json",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as tuner:
        assert "decisions" in tuner.stderr.readline()
        tuner.send_signal(interrupt)
        assert "candidate" in tuner.communicate(timeout=60)[0] and tuner.returncode == 0
    assert len(records()) == 1
    tirc("verify", "k.tir", *sizes, "-s", "t.json")


def test_symbolic_sizes_need_typical_values():
    assert "--arg n=" in refused("missing-argument", "tune", write("k.tir", SCALE))
    tune("--arg", "n=5000", text=SCALE)
    assert records()[0]["arguments"]["n"] == "5000"
    tirc("verify", "k.tir", "--db", "db.jsonl", "--arg", "n=3")


def test_refusals(record):
    write("k.tir", MATMUL)
    for budget in ["soon", "0s", "-1", "nan", "5d", ""]:
        assert "--budget" in run(TIRC, "tune", "k.tir", f"--budget={budget}", status=2).stderr
    refused("already-scheduled", "tune", write("done.tir", tirc("schedule", "k.tir")))
    endless = kernel("A: T.Buffer((2,))", "while A[1] != 0.0:\n    A[0] = A[0] + 1.0")
    assert "did not finish" in refused("crashed", "tune", write("endless.tir", endless), "--timeout", "0.5")
    refused("file-write", "tune", "k.tir", "--budget", "1h", "--trace", "absent/t.json")
    refused("file-write", "tune", "k.tir", "--budget", "1h", "--db", "absent/db.jsonl")
    refused("would-lose-text", "tune", "k.tir", "--db", "same.json", "--trace", "same.json")
    refused("file-read", "schedule", "k.tir", "--db", "absent.jsonl")
    for text, reason in [
        (MATMUL, "not a record"),
        (json.dumps(SPLIT), "not a record"),
        ("[" * 100_000 + "]" * 100_000, "not a record"),
        (marked(record, 3, version=2), "format version 2"),
        (marked(record, 3, threads="two"), "damaged"),
    ]:
        assert reason in refused("bad-database", "tune", "k.tir", "--db", write("other", text))
        assert Path("other").read_text() == text
