"""Everything that runs in TVM: drawing traces, replaying them, and judging TVM's own results."""

import json
import random
from pathlib import Path
from typing import Any

import numpy as np
import operators
import tvm
from tvm import s_tir
from tvm.s_tir import meta_schedule
from tvm.s_tir.schedule import Trace
from tvm.s_tir.tensor_intrin import x86  # noqa: F401  (importing it registers the intrinsics)

TRACES_PER_SHAPE = 4
ATTEMPTS = 20
SYMBOLIC_SIZE = 13


def plain(value: Any) -> Any:
    """For json.dumps, which meets TVM's own numbers and containers in a trace."""
    if hasattr(value, "value"):
        return value.value
    return dict(value.items()) if hasattr(value, "items") else list(value)


def draw_schedule(module: Any, context: Any, spaces: list[Any], rng: random.Random, postprocess: bool) -> Any:
    for _ in range(ATTEMPTS):
        schedule = s_tir.Schedule(module, seed=rng.randrange(1, 2**31), error_render_level="none")
        undecided = Trace(rng.choice(spaces).trace.simplified(remove_postproc=True).insts, {})
        try:
            undecided.apply_to_schedule(schedule, remove_postproc=True)
            if postprocess:
                schedule.enter_postproc()
                if not all(step.apply(schedule) for step in context.space_generator.postprocs):
                    continue
        except RuntimeError:  # The search drops such a draw too.
            continue
        return schedule
    # Postprocessing refuses every loop of symbolic extent.
    return draw_schedule(module, context, spaces, rng, False) if postprocess else s_tir.Schedule(module)


def draw(group: Path, number: int, seed: int) -> None:
    """Fills a directory with one operator at one shape, and some traces with their results."""
    rng = random.Random(f"{seed}/{number}")
    name = sorted(operators.OPERATORS)[number % len(operators.OPERATORS)]
    cpu = "cascadelake" if name.endswith("_i8") else "haswell"
    target = tvm.target.Target({"kind": "llvm", "mcpu": cpu, "num-cores": rng.choice([2, 4, 16])})
    with target:
        module = tvm.IRModule({"main": operators.build(name, rng)})
    context = meta_schedule.TuneContext(
        module, target=target, space_generator="post-order-apply", rand_state=number + 1, num_threads=1
    )
    spaces = context.generate_design_space()
    group.mkdir(parents=True, exist_ok=True)
    for index in range(TRACES_PER_SHAPE):
        schedule = draw_schedule(module, context, spaces, rng, postprocess=index % 2 == 0)
        (group / f"{name}_{index}.json").write_text(json.dumps(schedule.trace.as_json(), default=plain))
        (group / f"{name}_{index}.tir").write_text(schedule.mod.script())
    (group / "module.graph").write_text(tvm.ir.save_json(module))
    (group / "kernel.tir").write_text(module["main"].script())


def replay(group: Path, trace: Any) -> Any:
    schedule = s_tir.Schedule(tvm.ir.load_json((group / "module.graph").read_text()))
    Trace.apply_json_to_schedule(trace, schedule)
    return schedule.mod


def replays_alike(original: Path, written: Path) -> bool:
    """Whether TVM makes the same program of a trace in the cache and of another."""

    def result(trace: Path) -> str:
        text: str = replay(original.parent, json.loads(trace.read_text())).script()
        return text.replace('": True', '": 1')  # To tirc these are one annotation value.

    try:
        return result(written) == result(original)
    except (RuntimeError, ValueError, TypeError):
        return False


def run(trace: Path, directory: Path) -> None:
    """Compiles a trace's result with TVM, and saves each parameter before and after one call."""
    instructions, decisions = json.loads(trace.read_text())
    # Without the last steps, which have no decisions, the same loops run on a CPU that lacks VNNI.
    module = replay(trace.parent, [[row for row in instructions if row[0] != "Tensorize"], decisions])
    function = module["main"]
    rng = np.random.default_rng(0)
    arrays = []
    for position, parameter in enumerate(function.params):
        buffer = function.buffer_map[parameter] if hasattr(function, "buffer_map") else parameter
        shape = [getattr(extent, "value", SYMBOLIC_SIZE) for extent in buffer.shape]
        dtype = np.dtype(str(buffer.dtype))
        values = rng.uniform(-2, 2, shape) if dtype.kind == "f" else rng.integers(0, 100, shape)
        np.save(directory / f"in{position}.npy", values.astype(dtype))
        arrays.append(tvm.runtime.tensor(np.asarray(values.astype(dtype))))
    tvm.compile(module, target="llvm")(*arrays)
    for position, array in enumerate(arrays):
        np.save(directory / f"tvm{position}.npy", array.numpy())
