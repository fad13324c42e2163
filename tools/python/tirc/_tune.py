"""Tuning, here or wherever an executor runs its jobs."""

import json
import os
import pickle
import signal
import subprocess
import sys
import uuid
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import Executor, as_completed
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from . import _native
from ._errors import ArgumentError, Error, refusal
from ._native import PrimFunc
from ._sources import Source, parameter_names, parse

_THREADS = "OMP_NUM_THREADS"


class Tuning:
    """The best plan for one kernel on one model of CPU. It can be passed as `schedule`."""

    def __init__(self, function: PrimFunc, index: int, line: str) -> None:
        self.function = function
        self.index = index
        """The kernel's position among those that were tuned."""
        self.record: dict[str, Any] = json.loads(line)
        """As it stands in the database."""

    @property
    def cpu(self) -> str:
        """The model that took the timings; empty where packets were counted."""
        return str(self.record["cpu"])

    @property
    def speedup(self) -> float:
        """Over the untuned plan in the same run; 1 if nothing beat it."""
        return float(self.record["untuned_cost"] / self.record["cost"]) if self.record["choices"] else 1.0

    def as_json(self) -> Any:
        """The trace."""
        return self.record["trace"]

    def __repr__(self) -> str:
        return f"{self.record['name']}: {_native.summarize_record(json.dumps(self.record)).rstrip()}"


@dataclass(frozen=True)
class Job:
    """One search of one kernel."""

    function: PrimFunc
    index: int
    name: str
    target: str
    threads: int
    constants: list[str]
    scalars: list[tuple[str, str]]
    seconds: float
    time_limit: float
    earlier: str
    shows_progress: bool
    share: tuple[int, int] = (0, 1)
    # Dask would otherwise take an equal job's remembered result.
    identity: str = ""
    # The caller's setting holds, since Dask sets its workers' to 1.
    default_threads: str = field(default_factory=lambda: os.environ.get(_THREADS, ""))

    def tune_here(self) -> Tuning:
        options = _native.Options("none", [], "", self.target, self.threads, self.constants, "")
        line = _native.tune_here(
            self.function,
            options,
            self.seconds,
            self.time_limit,
            self.scalars,
            self.share,
            self.earlier,
            self.shows_progress,
        )
        result = Tuning(self.function, self.index, line)
        result.record["name"] = self.name
        return result


class _InterruptedError(Exception):
    """Ctrl-C, with what the search had found."""

    def __init__(self, results: list[Tuning]) -> None:
        self.results = results


def run_job(job: Job) -> Tuning:
    """The tuner forks, which only a process without threads may do, so each job gets a new interpreter."""
    root = str(Path(__file__).parents[1])
    program = f"import sys; sys.path.append({root!r}); from tirc._tune import serve; serve()"
    environment = {name: value for name, value in os.environ.items() if name != _THREADS}
    with subprocess.Popen(
        [sys.executable, "-P", "-c", program],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        process_group=0,
        env=environment | ({_THREADS: job.default_threads} if job.default_threads else {}),
    ) as process:
        try:
            answer, _ = process.communicate(pickle.dumps(job))
        except KeyboardInterrupt:
            process.send_signal(signal.SIGINT)
            answer, _ = process.communicate()
            found = pickle.loads(answer) if process.returncode == 0 else None
            raise _InterruptedError([found] if isinstance(found, Tuning) else []) from None
    if process.returncode != 0:
        raise refusal(Error, "crashed", f"the search of `{job.name}` ended with status {process.returncode}")
    result: Tuning | Error = pickle.loads(answer)
    if isinstance(result, Error):
        raise result
    return result


def serve() -> None:
    result: Tuning | Error
    try:
        result = pickle.load(sys.stdin.buffer).tune_here()
    except Error as failure:
        result = failure
    pickle.dump(result, sys.stdout.buffer)


def _results(jobs: list[Job], executor: Executor | None) -> Iterator[Tuning | Exception]:
    """Each job's result or failure as it ends, until Ctrl-C."""
    if executor is None:
        for job in jobs:
            try:
                yield run_job(job)
            except Error as failure:
                yield failure
            except _InterruptedError as interruption:
                yield from interruption.results
                return
        return
    futures = [executor.submit(run_job, job) for job in jobs]
    try:
        for future in as_completed(futures):
            try:
                yield future.result()
            except Exception as failure:
                yield failure
    except KeyboardInterrupt:
        return
    finally:
        for future in futures:
            future.cancel()


def _name_of(source: Source, function: PrimFunc) -> str:
    is_path = isinstance(source, os.PathLike) or (isinstance(source, str) and "\n" not in source)
    return Path(str(source)).stem if is_path and function.name == "main" else function.name


def tune(
    kernels: Source | Iterable[Source],
    budget: float | str = "30s",
    *,
    executor: Executor | None = None,
    searches: int = 1,
    db: str | os.PathLike[str] | None = None,
    target: str = "host",
    threads: int = 0,
    constants: Iterable[str] = (),
    args: Mapping[str, object] | None = None,
    timeout: float | str = 60,
    progress: bool = True,
) -> list[Tuning]:
    """Tunes each function of each kernel, and returns its best plan for each model of CPU that measured it.

    budget: for each search, in seconds or as in "5m".
    executor: runs the searches; by default they run here, one after another.
    searches: how many searches share out the alternatives of one kernel.
    db: a database that this process alone reads and appends to, as each result comes in.
    constants: the names of parameters that may be repacked.
    args: typical values of the symbolic sizes and integer scalars.
    timeout: for one candidate.

    Ctrl-C returns what has been found. A failure is raised once the other searches have ended.
    """
    if searches < 1:
        raise refusal(ArgumentError, "bad-argument", "`searches` must be at least 1")
    is_one = (
        isinstance(kernels, str | os.PathLike)
        or hasattr(kernels, "script")
        or not isinstance(kernels, Iterable)
    )
    sources: Any = [kernels] if is_one else kernels
    functions = [
        (source, module[name]) for source in sources for module in [parse(source)] for name in module
    ]
    names, path = parameter_names(constants), os.fspath(db or "")
    seconds, time_limit = _native.parse_seconds(str(budget)), _native.parse_seconds(str(timeout))
    scalars = [(name, str(value)) for name, value in (args or {}).items()]
    options = _native.Options("none", [], "", target, threads, names, "")
    earlier = _native.earlier_records(path, [function for _, function in functions], options)
    shows = progress and executor is None
    whole = [
        Job(
            function,
            i,
            _name_of(source, function),
            target,
            threads,
            names,
            scalars,
            seconds,
            time_limit,
            earlier[i],
            shows,
        )
        for i, (source, function) in enumerate(functions)
    ]
    jobs = [
        replace(job, share=(i, searches), identity=uuid.uuid4().hex) for job in whole for i in range(searches)
    ]

    best: dict[tuple[int, str, int], Tuning] = {}
    failures = []
    for count, result in enumerate(_results(jobs, executor), 1):
        if progress:
            print(f"[{count}/{len(jobs)}] {result}", file=sys.stderr)
        if isinstance(result, Exception):
            failures.append(result)
            continue
        group = result.index, result.cpu, result.record["threads"]
        if group not in best or result.speedup > best[group].speedup:
            best[group] = result
            if path:
                _native.append_record(path, json.dumps(result.record))
    if failures:
        raise failures[0]
    return [best[group] for group in sorted(best)]
