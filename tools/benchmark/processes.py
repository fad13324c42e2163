"""Measures a command as a whole process."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path


def seconds(*command: str | Path) -> float:
    start = time.perf_counter()
    result = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if result.returncode != 0:
        sys.exit(f"error: {' '.join(map(str, command))} failed:\n{result.stderr}")
    return time.perf_counter() - start


def seconds_and_mebibytes(*command: str | Path) -> tuple[float, float]:
    """GNU time starts the command, since a child of this process would inherit its peak memory."""
    with tempfile.NamedTemporaryFile("r") as usage:
        elapsed = seconds("time", "--format=%M", f"--output={usage.name}", *command)
        return elapsed, int(usage.read()) / 1024
