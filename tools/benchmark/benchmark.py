"""Times tirc's auto-scheduled kernels beside their peers, checks every result, and prints the ratios.

Each contestant lives in a process of its own. A kernel's time is its best median over interleaved rounds.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import report
from cases import BANDWIDTH, PEAK, SUITE, Array, Case
from contestants import CONTESTANTS, Entry, Settings
from other_cases import OTHERS

CASES = {case.name: case for case in [*SUITE, *OTHERS, PEAK, BANDWIDTH]}

# Long enough for the previous contestant's threads to stop spinning.
PAUSE_SECONDS = 0.06
# OpenBLAS's threads spin for longer.
EXTRA_PAUSE_AFTER_NUMPY = 0.15
entry: Entry | None = None


def start(contestant: str) -> None:
    """In a contestant's process, before its library loads."""
    # Exporters print their graphs, which do not belong in the table.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    # TVM binds its threads to cores by default. Two that spin on one core take milliseconds to meet.
    if contestant.startswith(("tirc", "PyTorch")):
        os.environ["OMP_PROC_BIND"] = "true"


def prepare(contestant: str, case: str, settings: Settings) -> Array | None:
    """In a contestant's process: makes the case ready, and returns its result."""
    global entry
    entry = CONTESTANTS[contestant](CASES[case], settings)
    if entry is None:
        return None
    entry.call()
    return entry.result()


def median_us(seconds: float) -> float:
    assert entry is not None
    times: list[float] = []
    end = time.perf_counter() + seconds
    while time.perf_counter() < end or len(times) < 3:
        start = time.perf_counter()
        entry.call()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def check(case: Case, results: dict[str, Array], reference: str = "PyTorch") -> None:
    wanted = results[reference].astype(np.float64)
    tolerance = 1e-4 * np.abs(wanted).max() if results[reference].dtype.kind == "f" else 0
    for contestant, result in results.items():
        if not np.abs(result.reshape(wanted.shape) - wanted).max() <= tolerance:
            sys.exit(f"error: {contestant} and {reference} disagree on {case.name}")


def tirc_bench(case: Case, settings: Settings, *options: str) -> dict[str, float]:
    command = [
        str(settings.tirc),
        "bench",
        str(case.path),
        "--json",
        "--threads",
        str(settings.threads),
        *options,
    ]
    done = subprocess.run(
        command, check=True, capture_output=True, env=os.environ | {"OMP_PROC_BIND": "true"}
    )
    result: dict[str, float] = json.loads(done.stdout)
    return result


def measure_roofline(settings: Settings) -> tuple[float, float]:
    """Operations and bytes in a microsecond."""
    lanes = 192 if "avx512f" in Path("/proc/cpuinfo").read_text() else 96
    arithmetic = min(tirc_bench(PEAK, settings, f"-DLANES={lanes}")["median_us"] for _ in range(2))
    traffic = min(tirc_bench(BANDWIDTH, settings)["median_us"] for _ in range(2))
    return PEAK.flops / arithmetic, sum(array.nbytes for array in BANDWIDTH.arrays()) / traffic


def measure(
    case: Case, workers: dict[str, ProcessPoolExecutor], settings: Settings, options: Any
) -> report.Row:
    results = {
        name: worker.submit(prepare, name, case.name, settings).result() for name, worker in workers.items()
    }
    results = {name: result for name, result in results.items() if result is not None}
    check(case, results)
    times: dict[str, float] = {}
    for _ in range(options.rounds):
        for name in results:
            if name == "PyTorch" and not case.has_library_form:
                continue
            time.sleep(PAUSE_SECONDS)
            median = workers[name].submit(median_us, options.seconds).result()
            times[name] = min(median, times.get(name, median))
            if name == "NumPy":
                time.sleep(EXTRA_PAUSE_AFTER_NUMPY)
    tuned = settings.cache / f"{case.name}.json"
    return report.Row(
        case.name,
        times,
        compile_ms=tirc_bench(case, settings)["compile_ms"],
        tuning_s=json.loads(tuned.read_text())["seconds"] if tuned.exists() else None,
    )


def tune(cases: list[Case], settings: Settings) -> None:
    for case in cases:
        cached = settings.cache / f"{case.name}.json"
        if not cached.exists():
            print(f"Tuning {case.name} with TVM", file=sys.stderr)
            script = Path(__file__).with_name("tvm_tuning.py")
            command = [sys.executable, str(script), str(case.path), str(cached), str(settings.threads)]
            subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def parse_options() -> Any:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "kernels", nargs="*", default=["suite"], help="names, `suite` (the default) or `others`"
    )
    parser.add_argument("--tirc", type=Path, default=Path("build/bin/tirc"))
    parser.add_argument(
        "--cache", type=Path, default=Path("build/benchmark/tuned"), help="TVM's tuned traces"
    )
    parser.add_argument(
        "--no-tuning", action="store_true", help="where TVM has not tuned here, use the recorded trace"
    )
    parser.add_argument("--without", action="append", default=[], choices=CONTESTANTS, metavar="CONTESTANT")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.1, help="for each contestant in each round")
    parser.add_argument("--chart", type=Path, help="write an SVG chart here")
    options = parser.parse_args()
    groups = {"suite": SUITE, "others": OTHERS} | {name: [case] for name, case in CASES.items()}
    for name in set(options.kernels) - groups.keys():
        parser.error(f"no kernel is called {name}; there are {', '.join(groups)}")
    options.cases = [case for name in options.kernels for case in groups[name]]
    return options


def main() -> None:
    options = parse_options()
    settings = Settings(options.tirc.resolve(), options.cache, options.threads)
    for variable in ("OMP_NUM_THREADS", "TVM_NUM_THREADS", "HL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[variable] = str(settings.threads)
    for variable in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(variable, None)
    if not options.no_tuning and "TVM" not in options.without:
        tune(options.cases, settings)
    # PyTorch's results are the ones that the others are checked against.
    names = [name for name in CONTESTANTS if name not in options.without or name == "PyTorch"]
    spawn = multiprocessing.get_context("spawn")
    workers = {name: ProcessPoolExecutor(1, spawn, start, (name,)) for name in names}
    operations_per_us, bytes_per_us = measure_roofline(settings)
    rows = []
    for case in options.cases:
        print(f"Timing {case.name}", file=sys.stderr)
        row = measure(case, workers, settings, options)
        traffic = sum(array.nbytes for array in case.arrays())
        row.roofline_us = max(case.flops / operations_per_us, traffic / bytes_per_us)
        rows.append(row)
    print(
        f"Roofline: {operations_per_us / 1e3:.0f} GFLOP/s and {bytes_per_us / 1e3:.0f} GB/s. Times are in µs.\n"
    )
    print(report.table(rows, names))
    if options.chart:
        options.chart.write_text(report.chart(rows))


if __name__ == "__main__":
    main()
