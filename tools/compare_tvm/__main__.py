"""Compares tirc with TVM on fresh traces from MetaSchedule's design-space generator.

Run it as `python tools/compare_tvm` with a Python that has apache-tvm. For each trace:

  - tirc must give TVM's loop nests and the interpreter's values;
  - it may refuse the trace, or build other nests, only where TVM's own result is wrong;
  - TVM must replay the trace that tirc writes, to the same program.

Traces and verdicts are kept on disk, so a run that is cut short goes on where it stopped.
"""

import argparse
import hashlib
import json
import multiprocessing
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import nests
import numpy as np
import oracle

SAME = "same nests, right values"
REFUSED = "refused, and TVM's result is wrong"
REPAIRED = "right values, and TVM's result is wrong"
FAILED = "failed"
TOLERANCE = {"float16": 1e-2, "float32": 1e-3, "float64": 1e-9}


class Comparison:
    def __init__(self, tirc: Path) -> None:
        self.executable = tirc
        self.build = hashlib.sha256(tirc.read_bytes()).hexdigest()

    def tirc(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        return subprocess.run([self.executable, *arguments], capture_output=True, text=True, check=False)

    def tvm_is_right(self, trace: Path, scratch: Path) -> bool:
        """Whether TVM's compiled result matches tirc's interpreter on the unscheduled kernel."""
        known = trace.with_suffix(".tvm")
        if not known.exists():
            known.write_text(json.dumps(self.judge_tvm(trace, scratch)))
        return bool(json.loads(known.read_text()))

    def judge_tvm(self, trace: Path, scratch: Path) -> bool:
        # A wrong kernel may crash the process that runs it.
        process = multiprocessing.get_context("fork").Process(target=oracle.run, args=(trace, scratch))
        process.start()
        process.join()
        if process.exitcode != 0:
            return False
        positions = range(len(list(scratch.glob("in*.npy"))))
        files = [f"--{side}={p}={scratch}/{side}{p}.npy" for p in positions for side in ("in", "out")]
        self.tirc(
            "run", trace.with_name("kernel.tir"), "-s", "none", "--target", "interp", *files
        ).check_returncode()
        for position in positions:
            got, wanted = np.load(scratch / f"tvm{position}.npy"), np.load(scratch / f"out{position}.npy")
            tolerance = TOLERANCE.get(wanted.dtype.name, 0)
            if not np.allclose(got, wanted, tolerance, tolerance, equal_nan=True):
                return False
        return True

    def compare(self, trace: Path, scratch: Path) -> tuple[str, str]:
        """Returns the outcome, and what went wrong."""
        kernel, result, written = (
            trace.with_name("kernel.tir"),
            trace.with_suffix(".tir"),
            scratch / "trace.json",
        )
        scheduled = self.tirc("schedule", kernel, "-s", trace, "--trace", written, "--trace-format", "tvm")
        if scheduled.returncode != 0:
            is_justified = scheduled.returncode == 1 and not self.tvm_is_right(trace, scratch)
            return REFUSED if is_justified else FAILED, scheduled.stderr.partition("\n")[0]
        verified = self.tirc("verify", kernel, "-s", trace)
        if verified.returncode != 0:
            return FAILED, "verify: " + verified.stderr.partition("\n")[0]
        replayed = trace.with_suffix(".replayed")
        if not replayed.exists() or replayed.read_text() != written.read_text():
            if not oracle.replays_alike(trace, written):
                return FAILED, "TVM does not replay the trace that tirc wrote"
            replayed.write_text(written.read_text())
        if difference := nests.difference(scheduled.stdout, result.read_text()):
            return FAILED if self.tvm_is_right(trace, scratch) else REPAIRED, difference
        return SAME, ""

    def outcome(self, trace: Path, keep_passes: bool) -> tuple[str, str]:
        record = trace.with_suffix(".outcome")
        if record.exists():
            build, outcome, detail = json.loads(record.read_text())
            if build == self.build or (keep_passes and outcome != FAILED):
                return outcome, detail
        with tempfile.TemporaryDirectory() as scratch:
            try:
                outcome, detail = self.compare(trace, Path(scratch))
            except subprocess.CalledProcessError as failure:
                outcome, detail = FAILED, failure.stderr.partition("\n")[0]
        record.write_text(json.dumps([self.build, outcome, detail]))
        return outcome, detail


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tirc", type=Path, default=Path("build/bin/tirc"))
    parser.add_argument("--cache", type=Path, default=Path("build/compare_tvm"))
    parser.add_argument("--count", type=int, default=1000, help="how many traces")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--seconds", type=float, default=float("inf"), help="stop after about this long")
    parser.add_argument("--draw-only", action="store_true", help="fill the cache without running tirc")
    parser.add_argument(
        "--failed-only", action="store_true", help="keep the passes of earlier builds of tirc"
    )
    options = parser.parse_args()

    deadline = time.monotonic() + options.seconds
    comparison = None if options.draw_only else Comparison(options.tirc)
    counts: Counter[str] = Counter()
    for number in range(-(-options.count // oracle.TRACES_PER_SHAPE)):
        if time.monotonic() > deadline:
            break
        group = options.cache / f"{options.seed}-{number:03}"
        if not (group / "kernel.tir").exists():
            oracle.draw(group, number, options.seed)
        for trace in sorted(group.glob("*.json")):
            outcome, detail = comparison.outcome(trace, options.failed_only) if comparison else ("drawn", "")
            counts[outcome] += 1
            if outcome == FAILED:
                print(f"FAIL {trace}: {detail}", flush=True)
    for outcome, count in counts.most_common():
        print(f"{count:5} {outcome}")
    if counts.total() < options.count:
        print(f"{options.count - counts.total():5} still to do; run the command again")
    return 1 if counts[FAILED] or counts.total() < options.count else 0


if __name__ == "__main__":
    sys.exit(main())
