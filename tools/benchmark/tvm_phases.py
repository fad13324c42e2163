"""TVM's side of compiler_speed.py.

tvm_phases.py replay KERNEL TRACE               prints the scheduled TIR
tvm_phases.py build KERNEL TRACE THREADS OUT    writes a shared library
tvm_phases.py time KERNEL TRACE THREADS         prints the median seconds of each phase, as JSON
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import tvm_tuning


def median_seconds(work: Callable[[], Any]) -> float:
    """The same rule as in time_phases.cpp."""
    work()
    samples: list[float] = []
    while len(samples) < 3 or sum(samples) < 0.05:
        start = time.perf_counter()
        work()
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def main(job: str, kernel: str, trace: str, threads: str = "1", output: str = "") -> None:
    # TVM imports PyTorch wherever it is installed, which would triple its start-up time and its memory.
    sys.modules["torch"] = None  # type: ignore[assignment]
    import tvm
    from tvm import s_tir

    module, text, steps = (
        tvm_tuning.module_of(Path(kernel)),
        Path(kernel).read_text(),
        Path(trace).read_text(),
    )

    def replayed() -> Any:
        schedule = s_tir.Schedule(module)
        s_tir.schedule.Trace.apply_json_to_schedule(json.loads(steps), schedule)
        return schedule.mod

    scheduled = replayed()
    if job == "replay":
        return print(scheduled.script())
    target = tvm_tuning.target(int(threads))
    if job == "build":
        tvm.compile(scheduled, target=target).export_library(output)
        return
    phases = {
        "parse": lambda: tvm.script.from_source(text).script(),
        "replay": replayed,
        "compile": lambda: tvm.compile(scheduled, target=target).jit()["main"],
    }
    print(json.dumps({name: median_seconds(work) for name, work in phases.items()}))


if __name__ == "__main__":
    main(*sys.argv[1:])
