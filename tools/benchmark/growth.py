"""Shows how tirc's time and memory grow with its input: each job runs at one size and at ten times that."""

import argparse
import json
import subprocess
import tempfile
import textwrap
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from processes import seconds_and_mebibytes

Command = list[str | Path]


def chain(blocks: int, name: str = "main", rows: int = 64) -> str:
    """Elementwise stages, each of which feeds the next."""
    shape = f'({rows}, 128), "float32"'
    text = f"@T.prim_func\ndef {name}(B0: T.Buffer({shape}), B{blocks}: T.Buffer({shape})):\n"
    text += "".join(f"    B{stage} = T.alloc_buffer({shape})\n" for stage in range(1, blocks))
    for stage in range(1, blocks + 1):
        text += f"""\
    for i, j in T.grid({rows}, 128):
        with T.block("B{stage}"):
            vi, vj = T.axis.remap("SS", [i, j])
            B{stage}[vi, vj] = B{stage - 1}[vi, vj] {"+*"[stage % 2]} T.float32({1 + stage / 4096})
"""
    return text


def layers(blocks: int) -> str:
    """A network in which each layer is a matrix product and a ReLU, so that little can be inlined."""
    last, shape = blocks // 2, '(128, 128), "float32"'
    text = (
        f"@T.prim_func\ndef main(X0: T.Buffer({shape}), W: T.Buffer({shape}), X{last}: T.Buffer({shape})):\n"
    )
    text += "".join(f"    X{layer} = T.alloc_buffer({shape})\n" for layer in range(1, last))
    text += "".join(f"    P{layer} = T.alloc_buffer({shape})\n" for layer in range(last))
    for layer in range(last):
        text += f"""\
    for i, j, k in T.grid(128, 128, 128):
        with T.block("P{layer}"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                P{layer}[vi, vj] = T.float32(0)
            P{layer}[vi, vj] = P{layer}[vi, vj] + X{layer}[vi, vk] * W[vk, vj]
    for i, j in T.grid(128, 128):
        with T.block("X{layer + 1}"):
            vi, vj = T.axis.remap("SS", [i, j])
            X{layer + 1}[vi, vj] = T.max(P{layer}[vi, vj], T.float32(0))
"""
    return text


def write(path: Path, text: str) -> Path:
    path.write_text(text)
    return path


def on(kernel: Callable[[int], str], *arguments: str) -> Callable[[Path, int], Command]:
    return lambda folder, size: [arguments[0], write(folder / "kernel.tir", kernel(size)), *arguments[1:]]


def inline_each(folder: Path, size: int) -> Command:
    script = "".join(f'sch.compute_inline("B{stage}")\n' for stage in range(1, size) if stage % 10)
    return ["schedule", write(folder / "chain.tir", chain(size)), "-s", write(folder / "inline.py", script)]


def tile_each(folder: Path, size: int) -> Command:
    script = f"""
for stage in range(1, {size + 1}):
    i, j = sch.get_loops(f"B{{stage}}")
    i0, i1 = sch.split(i, [None, 4])
    j0, j1 = sch.split(j, [None, 16])
    sch.reorder(i0, j0, i1, j1)
    sch.parallel(i0)
    sch.vectorize(j1)
"""
    return ["schedule", write(folder / "chain.tir", chain(size)), "-s", write(folder / "tile.py", script)]


def stage_each(folder: Path, size: int) -> Command:
    script = f"""
for stage in range(1, {size + 1}):
    i, j = sch.get_loops(f"B{{stage}}")
    sch.compute_at(sch.cache_read(f"B{{stage}}", 0, "local"), i)
"""
    return ["schedule", write(folder / "chain.tir", chain(size)), "-s", write(folder / "stage.py", script)]


def long_trace(folder: Path, size: int) -> Command:
    """Splits a loop and fuses it again, for `size` steps."""
    rows: list[list[object]] = [["GetBlock", [], ["B1", "main"], ["b"]], ["GetLoops", ["b"], [], ["i", "l0"]]]
    for turn in range(size // 2 - 1):
        parts = [f"outer{turn}", f"inner{turn}"]
        rows += [["Split", [f"l{turn}", None, 4], [1, 0], parts], ["Fuse", parts, [1], [f"l{turn + 1}"]]]
    trace = write(folder / "long.json", json.dumps([rows, []]))
    return ["replay", write(folder / "chain.tir", chain(2)), trace]


def module(folder: Path, size: int) -> Command:
    functions = "\n".join(chain(3, f"f{index}", 64 + index) for index in range(size))
    text = "@I.ir_module\nclass Module:\n" + textwrap.indent(functions, "    ")
    return ["schedule", write(folder / "module.tir", text)]


def many_files(folder: Path, size: int) -> Command:
    for index in range(size):
        write(folder / f"k{index}.tir", chain(2, rows=4 + index % 16))
    return ["check", folder]


@dataclass(frozen=True)
class Job:
    title: str
    size: int
    prepare: Callable[[Path, int], Command]


JOBS = {
    "parse": Job("blocks: parse and print", 100, on(chain, "fmt")),
    "inline": Job("blocks: inline nine in ten", 100, inline_each),
    "tile": Job("blocks: tile, parallelise and vectorize each", 100, tile_each),
    "stage": Job("blocks: `cache_read` and `compute_at` for each", 100, stage_each),
    "auto": Job("blocks: auto-schedule", 100, on(chain, "schedule")),
    "compile": Job("blocks: auto-schedule and compile", 100, on(chain, "build", "-o", "{}/chain.o")),
    "layers": Job("blocks of dense layers: auto-schedule", 100, on(layers, "schedule")),
    "network": Job(
        "blocks of dense layers: auto-schedule and compile", 100, on(layers, "build", "-o", "{}/k.o")
    ),
    "trace": Job("steps: replay", 1000, long_trace),
    "module": Job("functions: auto-schedule a module", 100, module),
    "check": Job("files: `tirc check`", 100, many_files),
}


def measure(job: Job, size: int, tirc: Path, rounds: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as folder:
        command = [str(word).format(folder) for word in job.prepare(Path(folder), size)]
        return min(seconds_and_mebibytes(tirc, *command) for _ in range(rounds))


def resident_memory(phases: Path, compiles: int) -> str:
    with tempfile.TemporaryDirectory() as folder:
        kernel = write(Path(folder) / "chain.tir", chain(2, rows=4))
        output = subprocess.check_output([phases, "memory", kernel, str(compiles)])
    early, late = json.loads(output)
    return f"One process holds {early:.1f} MiB after {compiles // 10:,} compiles and {late:.1f} MiB after {compiles:,}."


def main() -> None:
    names = [*JOBS, "memory"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=names, help=f"any of {', '.join(names)}; all by default")
    parser.add_argument("--bin", type=Path, default=Path("build/bin"), help="holds tirc and time_phases")
    parser.add_argument("--rounds", type=int, default=3, help="the fastest counts")
    parser.add_argument("--compiles", type=int, default=10_000, help="for the job `memory`")
    options = parser.parse_args()
    for name in set(options.jobs) - set(names):
        parser.error(f"no job is called {name}; there are {', '.join(names)}")
    print("| Job | ms | ms at 10× | Growth | MiB | MiB at 10× |\n|---|--:|--:|--:|--:|--:|")
    for job in (JOBS[name] for name in options.jobs if name in JOBS):
        (time, memory), (large_time, large_memory) = (
            measure(job, size, options.bin / "tirc", options.rounds) for size in (job.size, 10 * job.size)
        )
        times = f"{time * 1e3:,.1f} | {large_time * 1e3:,.0f} | {large_time / time:.1f}×"
        print(f"| {job.size:,} {job.title} | {times} | {memory:.0f} | {large_memory:.0f} |", flush=True)
    if "memory" in options.jobs:
        print(f"\n{resident_memory(options.bin / 'time_phases', options.compiles)}")


if __name__ == "__main__":
    main()
