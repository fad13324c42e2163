"""Tunes each kernel of the suite, and then times the result by turns with untuned `auto`, apart from the tuner."""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

from benchmark import CASES
from cases import SUITE, Case

import tirc

TURNS = 40
TURN_SECONDS = 0.01


def least_seconds(call: Callable[[], object]) -> float:
    least, start = float("inf"), time.perf_counter()
    while (before := time.perf_counter()) < start + TURN_SECONDS:
        call()
        least = min(least, time.perf_counter() - before)
    return least


def measured_speedup(case: Case, result: tirc.Tuning, threads: int) -> float:
    arrays = case.arrays()
    untuned, tuned = (
        partial(tirc.compile(case.path, schedule, threads=threads), *arrays) for schedule in ("auto", result)
    )
    return statistics.median(least_seconds(untuned) / least_seconds(tuned) for _ in range(TURNS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "kernels", nargs="*", default=[case.name for case in SUITE], help="by default the suite"
    )
    parser.add_argument("--budget", default="10s")
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    for name in set(options.kernels) - CASES.keys():
        parser.error(f"no kernel is called {name}; there are {', '.join(CASES)}")
    print("| Kernel | Candidates | The tuner's speed-up | Timed again | Changes |\n|---|--:|--:|--:|---|")
    for name in options.kernels:
        (result,) = tirc.tune(CASES[name].path, options.budget, threads=options.threads, progress=False)
        again = measured_speedup(CASES[name], result, options.threads)
        changes = "; ".join(result.record["changes"])
        print(
            f"| {name} | {result.record['candidates']} | {result.speedup:.2f}× | {again:.2f}× | {changes} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
