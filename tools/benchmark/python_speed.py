"""Times the Python package beside TVM in one process: the overhead of a call, and then the compiler's phases.

The two take turns. A call's figure is the best turn, and a phase's the geometric mean of the kernels' medians.
"""

import argparse
import json
import statistics
import sys
import timeit
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
import tvm
import tvm_tuning
from cases import SUITE, Case, aligned
from compiler_speed import rounded, trace_of
from tvm import s_tir
from tvm.script import tirx
from tvm_phases import median_seconds

import tirc
from tirc.script import tirx as own_tirx

ADD = """
@T.prim_func(s_tir=True)
def main(a: T.handle, b: T.handle, c: T.handle):
    n = {size}
    A = T.match_buffer(a, (n,))
    B = T.match_buffer(b, (n,))
    C = T.match_buffer(c, (n,))
    for i in range(n):
        C[i] = A[i] + B[i]
"""
CALLS = 20_000
Work = Callable[[], object]


def call_seconds(kernel: Callable[..., object], arrays: list[Any]) -> float:
    names = dict(zip("abc", arrays, strict=True), kernel=kernel)
    return timeit.timeit("kernel(a, b, c)", globals=names, number=CALLS) / CALLS


def call_rows() -> Iterator[str]:
    own = [tvm.runtime.tensor(np.ones(8, "float32")) for _ in range(3)]
    # TVM takes only arrays that are aligned as its own are.
    kinds: dict[str, list[Any]] = {
        "NumPy": [aligned(np.ones(8, "float32")) for _ in own],
        "PyTorch": [torch.ones(8) for _ in own],
    }
    for sizes, size in {"fixed": "T.meta_var(8)", "symbolic": "T.int32()"}.items():
        text = ADD.format(size=size)
        ours = tirc.compile(text, "none")
        theirs = tvm.compile(tvm.script.from_source(text), "llvm").jit()["main"]
        for kind, arrays in kinds.items():
            sides = [(ours, arrays), (theirs, arrays), (theirs, own)]
            turns = [[call_seconds(*side) for side in sides] for _ in range(15)]
            figures = " | ".join(f"{min(times) * 1e9:.0f} ns" for times in zip(*turns, strict=True))
            yield f"| {kind}, {sizes} sizes | {figures} |"


def phases(case: Case, library: Any, threads: int) -> dict[str, Work]:
    text, steps = case.path.read_text(), json.loads(trace_of(case).read_text())
    is_ours = library is tirc
    module = tirc.parse(text) if is_ours else tvm_tuning.module_of(case.path)

    def replayed(apply: Callable[[Any], object]) -> Any:
        schedule = library.Schedule(module)
        apply(schedule)
        return schedule

    from_json = partial(library.Trace.apply_json_to_schedule, steps)
    scheduled = replayed(from_json).mod
    names: dict[str, Any] = {"tvm": tvm, "s_tir": s_tir, "T": own_tirx if is_ours else tirx}
    printed = s_tir.Schedule(tvm_tuning.module_of(case.path))
    s_tir.Trace.apply_json_to_schedule(steps, printed)
    exec(str(printed.trace), names)
    target = tvm_tuning.target(threads)
    return {
        "Parse": partial(tirc.parse if is_ours else tvm.script.from_source, text),
        "Print the scheduled function": scheduled.script,
        "Replay a JSON trace": lambda: replayed(from_json).mod,
        "Replay as method calls": lambda: replayed(names["apply_trace"]).mod,
        "Compile to a callable": partial(tirc.compile, scheduled, threads=threads)
        if is_ours
        else lambda: tvm.compile(scheduled, target=target).jit()["main"],
    }


def phase_rows(threads: int) -> Iterator[str]:
    times: dict[str, list[tuple[float, float]]] = {}
    for case in (case for case in SUITE if trace_of(case).exists()):
        ours, theirs = phases(case, tirc, threads), phases(case, s_tir, threads)
        for name in ours:
            own = median_seconds(ours[name])
            try:
                times.setdefault(name, []).append((own, median_seconds(theirs[name])))
            except tvm.error.InternalError:
                print(f"TVM fails on {case.name}, which is left out of: {name}", file=sys.stderr)
    for name, pairs in times.items():
        own, other = (statistics.geometric_mean(side) * 1e3 for side in zip(*pairs, strict=True))
        worst = min(second / first for first, second in pairs)
        yield f"| {name} | {rounded(own)} ms | {rounded(other)} ms | {rounded(other / own)}× | {rounded(worst)}× |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=["calls", "phases"])
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    if options.only != "phases":
        print(
            "| Arrays | tirc | TVM | TVM on its own tensors |\n|---|--:|--:|--:|", *call_rows(), "", sep="\n"
        )
    if options.only != "calls":
        print("| Work | tirc | TVM | TVM over tirc | Worst kernel |\n|---|--:|--:|--:|--:|")
        print(*phase_rows(options.threads), sep="\n")


if __name__ == "__main__":
    main()
