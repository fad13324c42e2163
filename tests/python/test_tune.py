"""Tuning from Python, alone and through executors."""

import json
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import psutil
import pytest
from distributed import Client, LocalCluster
from kernels import DENSE, ROWS, operands
from numpy.testing import assert_array_equal

import tirc


def dense(m):
    return DENSE.replace("M = 12", f"M = {m}")


def records():
    return [json.loads(line) for line in Path("db.jsonl").read_text().splitlines()]


def limit_threads():
    """As Dask does in its workers."""
    os.environ["OMP_NUM_THREADS"] = "1"


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def searches_under(pid):
    """The processes of a worker's search, once it has started a candidate."""
    children = psutil.Process(pid).children(recursive=True)
    return children if len(children) > 1 else []


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.parametrize(
    "make",
    [
        lambda: None,
        lambda: ThreadPoolExecutor(2),
        lambda: ProcessPoolExecutor(2, get_context("spawn"), limit_threads),
    ],
)
def test_a_result_is_a_schedule_and_a_record(make, capsys):
    Path("small.tir").write_text(dense(5))
    executor = make()
    results = tirc.tune(
        [Path("small.tir"), tirc.parse(dense(6))], 0.5, executor=executor, db="db.jsonl", constants=["B"]
    )
    if executor:
        executor.shutdown()
    assert [(result.index, result.record["name"]) for result in results] == [(0, "small"), (1, "main")]
    assert sorted(records(), key=lambda record: record["name"] == "main") == [
        result.record for result in results
    ]
    for result, m in zip(results, [5, 6], strict=True):
        a, b = operands(m)
        assert result.speedup >= 1 and "candidate" in repr(result)
        assert_array_equal(tirc.compile(dense(m), result, constants={"B": b})(a), a @ b)
        assert (
            tirc.auto_schedule(dense(m), db="db.jsonl", constants=["B"]).trace.as_json(dialect="0.26")
            == result.as_json()
        )
    assert "is not tuned" not in capsys.readouterr().err
    tirc.compile(dense(7), db="db.jsonl")
    assert "has no record" in capsys.readouterr().err


def test_a_failure_is_raised_after_the_rest_is_saved():
    with pytest.raises(tirc.Error, match="typical value of `n`"):
        tirc.tune([ROWS, DENSE], "1ms", db="db.jsonl")
    assert len(records()) == 1
    assert tirc.tune(ROWS, "1ms", args={"n": 100})[0].record["arguments"]["n"] == "100"
    for wrong in [{"budget": "soon"}, {"searches": 0}, {"target": "interp"}, {"constants": ["C"]}]:
        with pytest.raises(tirc.ArgumentError):
            tirc.tune(DENSE, **wrong)


def test_timings_from_different_cpus_are_never_compared():
    class Cluster(Executor):
        """Gives each real result the figures of another machine."""

        figures = [("fast", 1.0, 1.1), ("slow", 50.0, 60.0), ("slow", 70.0, 140.0), ("fast", 0.5, 0.52)]

        def submit(self, function, job):
            result, future = function(job), Future()
            result.record.update(
                zip(["cpu", "cost", "untuned_cost"], self.figures.pop(), strict=True), choices=[1]
            )
            future.set_result(result)
            return future

    results = tirc.tune(DENSE, "1ms", executor=Cluster(), searches=4, db="db.jsonl")
    assert [(result.cpu, result.speedup) for result in results] == [("fast", 1.1), ("slow", 2.0)]
    assert {record["cpu"]: record["cost"] for record in records()} == {"fast": 1.0, "slow": 70.0}


def test_ctrl_c_returns_the_best_so_far():
    program = f"import tirc; print(len(tirc.tune([{dense(300)!r}, {dense(301)!r}], '1h', db='db.jsonl')))"
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", program], **options) as process:
        assert "decisions" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == "1\n"
    assert len(records()) == 1


def test_a_dask_cluster_that_loses_a_worker():
    # With no nanny, the dead worker stays dead, and the other must do its work.
    cluster = LocalCluster(n_workers=0, host="127.0.0.1", protocol="tcp", dashboard_address=None)
    command = [sys.executable, "-m", "distributed.cli.dask_worker", cluster.scheduler_address, "--no-nanny"]
    command += ["--nthreads=1", "--no-dashboard", "--host=127.0.0.1", "--local-directory=."]
    workers = [subprocess.Popen(command, stderr=subprocess.DEVNULL) for _ in range(2)]
    try:
        with cluster, Client(cluster) as client, ThreadPoolExecutor(1) as background:
            client.wait_for_workers(2, timeout=120)
            kernels = [dense(m) for m in (100, 101, 102)]
            tuning = background.submit(
                tirc.tune, kernels, 1.5, executor=client.get_executor(), db="db.jsonl", threads=1
            )
            orphans = wait_for(lambda: searches_under(workers[0].pid))
            os.kill(workers[0].pid, signal.SIGKILL)
            results = tuning.result(timeout=120)
            assert len(client.nthreads()) == 1
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
    assert all(has_ended(process) for process in orphans)
    assert [result.index for result in results] == [0, 1, 2] and len(records()) == 3
    for m in (100, 101, 102):
        a, b = operands(m)
        assert_array_equal(tirc.compile(dense(m), db="db.jsonl", threads=1)(a, b), a @ b)
