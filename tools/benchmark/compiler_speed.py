"""Times the compiler itself beside TVM, on the suite's kernels with their recorded traces, and prints the ratios.

The two take turns on each kernel, and each one's best round counts.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import benchmark
import processes
from cases import SUITE, Case
from contestants import Settings

TVM_PHASES: list[str | Path] = [sys.executable, Path(__file__).with_name("tvm_phases.py")]
# One run of tirc's command is short enough for a single hiccup to double it.
COMMAND_RUNS = 9


@dataclass(frozen=True)
class Work:
    title: str
    column: str
    unit: str
    scale: float


WORKS = {
    "command": Work("`tirc replay`, whole process", "Command", "ms", 1e3),
    "parse": Work("Parse and print, in process", "Parse", "ms", 1e3),
    "replay": Work("Replay with all legality checks, in process", "Replay", "ms", 1e3),
    "compile": Work("Lower and compile the same trace, in process", "Compile", "ms", 1e3),
    "run": Work("Run time of the code from the same trace", "Run", "µs", 1),
    "memory": Work("Peak memory of `tirc build`", "Memory", "MiB", 1),
}
Figures = dict[str, float]


def trace_of(case: Case) -> Path:
    return case.path.with_suffix(".tvm.json")


def measure_tirc(case: Case, settings: Settings, library: Path) -> Figures:
    kernel, trace, threads = case.path, trace_of(case), str(settings.threads)
    phases = subprocess.check_output([settings.tirc.with_name("time_phases"), "time", kernel, trace, threads])
    replays = [processes.seconds(settings.tirc, "replay", kernel, trace) for _ in range(COMMAND_RUNS)]
    _, memory = processes.seconds_and_mebibytes(settings.tirc, "build", kernel, "-s", trace, "-o", library)
    return {**json.loads(phases), "command": statistics.median(replays), "memory": memory}


def measure_tvm(case: Case, settings: Settings, library: Path) -> Figures:
    kernel, trace, threads = case.path, trace_of(case), str(settings.threads)
    phases = subprocess.check_output([*TVM_PHASES, "time", kernel, trace, threads])
    replay = processes.seconds(*TVM_PHASES, "replay", kernel, trace)
    _, memory = processes.seconds_and_mebibytes(*TVM_PHASES, "build", kernel, trace, threads, library)
    return {**json.loads(phases), "command": replay, "memory": memory}


def run_times(case: Case, workers: dict[str, ProcessPoolExecutor], settings: Settings) -> Figures:
    results = {
        name: worker.submit(benchmark.prepare, name, case.name, settings).result()
        for name, worker in workers.items()
    }
    benchmark.check(case, results, reference="TVM")
    times: dict[str, list[float]] = {name: [] for name in workers}
    for name in [*workers] * 3:
        time.sleep(benchmark.PAUSE_SECONDS)
        times[name].append(workers[name].submit(benchmark.median_us, 0.05).result())
    return {name: min(medians) for name, medians in times.items()}


def measure(
    case: Case, workers: dict[str, ProcessPoolExecutor], settings: Settings, rounds: int
) -> dict[str, Figures]:
    best: dict[str, Figures] = {name: {} for name in workers}
    with tempfile.TemporaryDirectory() as folder:
        for _ in range(rounds):
            runs = run_times(case, workers, settings)
            for name, side in {"tirc": measure_tirc, "TVM": measure_tvm}.items():
                figures = side(case, settings, Path(folder) / f"{name}.so") | {"run": runs[name]}
                best[name] = {
                    work: min(value, best[name].get(work, value)) for work, value in figures.items()
                }
    return best


def rounded(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:#.3g}"


def tables(rows: dict[str, dict[str, Figures]]) -> str:
    ratios = {
        name: {work: row["TVM"][work] / row["tirc"][work] for work in WORKS} for name, row in rows.items()
    }
    text = "| Work | tirc | TVM | TVM over tirc | Worst kernel |\n|---|--:|--:|--:|--:|\n"
    for key, work in WORKS.items():
        ours, theirs = (
            work.scale * statistics.geometric_mean(row[side][key] for row in rows.values())
            for side in ("tirc", "TVM")
        )
        worst = min(ratio[key] for ratio in ratios.values())
        text += f"| {work.title} | {rounded(ours)} {work.unit} | {rounded(theirs)} {work.unit} "
        text += f"| {rounded(theirs / ours)}× | {rounded(worst)}× |\n"
    text += (
        f"\n| Kernel | {' | '.join(work.column for work in WORKS.values())} |\n|---|{'--:|' * len(WORKS)}\n"
    )
    for name, ratio in ratios.items():
        text += f"| {name} | {' | '.join(f'{rounded(value)}×' for value in ratio.values())} |\n"
    return text


def parse_options() -> Any:
    cases = {case.name: case for case in SUITE if trace_of(case).exists()}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kernels", nargs="*", default=list(cases), help="names; by default all with a trace")
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="holds tirc and time_phases")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=2)
    options = parser.parse_args()
    for name in set(options.kernels) - cases.keys():
        parser.error(f"no kernel with a trace is called {name}; there are {', '.join(cases)}")
    options.cases = [cases[name] for name in options.kernels]
    return options


def main() -> None:
    options = parse_options()
    for variable in ("OMP_NUM_THREADS", "TVM_NUM_THREADS"):
        os.environ[variable] = str(options.threads)
    spawn = multiprocessing.get_context("spawn")
    workers = {name: ProcessPoolExecutor(1, spawn, benchmark.start, (name,)) for name in ("tirc", "TVM")}
    rows = {}
    with tempfile.TemporaryDirectory() as nothing_tuned:
        settings = Settings(
            (options.bin / "tirc").resolve(), Path(nothing_tuned), options.threads, replays=True
        )
        for case in options.cases:
            print(f"Timing {case.name}", file=sys.stderr)
            rows[case.name] = measure(case, workers, settings, options.rounds)
    print(tables(rows))


if __name__ == "__main__":
    main()
