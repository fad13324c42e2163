"""Tunes a kernel with TVM's MetaSchedule, once: the best trace and the time it took are cached."""

import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

TRIALS = 64


def target(threads: int) -> Any:
    import tvm

    cpu = tvm.target.codegen.llvm_get_system_cpu()
    return tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": threads})


def module_of(kernel: Path) -> Any:
    import tvm

    return tvm.IRModule({"main": tvm.script.from_source(kernel.read_text())})


def tune(kernel: Path, cache: Path, threads: int) -> None:
    from tvm.s_tir import meta_schedule

    module, start = module_of(kernel), time.perf_counter()
    with tempfile.TemporaryDirectory() as work:
        # A new worker first registers TVM's intrinsics, which can outlast the default limit of 30 s.
        builder = meta_schedule.builder.LocalBuilder(timeout_sec=300)
        meta_schedule.tune_tir(
            module, target(threads), work, max_trials_global=TRIALS, builder=builder, seed=0
        )
        seconds = time.perf_counter() - start
        lines = (Path(work) / "database_tuning_record.json").read_text().splitlines()
    records = [json.loads(line)[1] for line in lines]
    best = min(records, key=lambda record: sum(record[1]) / len(record[1]), default=None)
    cache.parent.mkdir(parents=True, exist_ok=True)
    cache.write_text(json.dumps({"seconds": seconds, "trace": best[0] if best else None}))


if __name__ == "__main__":
    tune(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
