"""Makes a call that runs a case, for each contestant. Each imports its library only when it is used."""

import io
import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tvm_tuning
from cases import Array, Case, aligned


@dataclass(frozen=True)
class Settings:
    tirc: Path
    cache: Path
    threads: int
    # Whether tirc takes the trace that TVM recorded, instead of scheduling by itself.
    replays: bool = False


@dataclass(frozen=True)
class Entry:
    call: Callable[[], Any]
    result: Callable[[], Array]


def tirc(case: Case, settings: Settings, constant_weights: bool = False) -> Entry | None:
    import tirc

    if constant_weights and not case.weights:
        return None
    arrays = dict(enumerate(case.arrays()))
    constants = {str(index): arrays.pop(index) for index in case.weights if constant_weights}
    schedule = case.path.with_suffix(".tvm.json") if settings.replays else "auto"
    kernel = tirc.compile(case.path, schedule, threads=settings.threads, constants=constants)
    *inputs, output = arrays.values()
    return Entry(partial(kernel, *inputs, output), lambda: output)


def torch_inputs(case: Case) -> list[Any]:
    import torch

    # PyTorch has no arithmetic on these, and the inputs fit their signed twins.
    signed = {"uint16": np.int16, "uint32": np.int32}
    return [
        torch.from_numpy(array.view(signed.get(array.dtype.name, array.dtype)))
        for array in case.arrays()[:-1]
    ]


def pytorch(case: Case, settings: Settings) -> Entry:
    import torch

    torch.set_num_threads(settings.threads)
    torch.set_grad_enabled(False)
    call = partial(case.torch, torch, torch.nn.functional, *torch_inputs(case))
    return Entry(call, lambda: call().numpy())


def onnx_runtime(case: Case, settings: Settings, constant_weights: bool = False) -> Entry | None:
    import onnxruntime
    import torch

    if not case.has_library_form or (constant_weights and not case.weights):
        return None
    inputs = torch_inputs(case)
    fed = [index for index in range(len(inputs)) if not (constant_weights and index in case.weights)]

    def forward(_: Any, *given: Any) -> Any:
        values = dict(zip(fed, given, strict=True))
        return case.torch(
            torch, torch.nn.functional, *[values.get(i, value) for i, value in enumerate(inputs)]
        )

    model, options = io.BytesIO(), onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = settings.threads, 4
    warnings.simplefilter("ignore")
    try:
        module = type("Model", (torch.nn.Module,), {"forward": forward})()
        torch.onnx.export(module, tuple(inputs[i] for i in fed), model, dynamo=False, opset_version=17)
        session = onnxruntime.InferenceSession(model.getvalue(), options)
    except Exception:  # The operator has no ONNX form, or no CPU kernel.
        return None
    feed = {argument.name: inputs[i].numpy() for argument, i in zip(session.get_inputs(), fed, strict=True)}
    output, binding = aligned(session.run(None, feed)[0]), session.io_binding()
    for name, value in feed.items():
        binding.bind_cpu_input(name, value)
    binding.bind_output(
        session.get_outputs()[0].name, "cpu", 0, output.dtype, output.shape, output.ctypes.data
    )
    return Entry(partial(session.run_with_iobinding, binding), lambda: (output, feed)[0])


def numpy(case: Case, _: Settings) -> Entry | None:
    *inputs, output = case.arrays()
    return Entry(partial(case.numpy, output, *inputs), lambda: output) if case.numpy else None


def tuned_tvm(case: Case, settings: Settings) -> Entry | None:
    """From the trace tuned on this machine if there is one, and otherwise from the recorded one."""
    import tvm
    from tvm import s_tir

    tuned, recorded = settings.cache / f"{case.name}.json", case.path.with_suffix(".tvm.json")
    if tuned.exists():
        trace = json.loads(tuned.read_text())["trace"]
    else:
        trace = json.loads(recorded.read_text()) if recorded.exists() else None
    if trace is None:
        return None
    schedule = s_tir.Schedule(tvm_tuning.module_of(case.path))
    s_tir.schedule.Trace.apply_json_to_schedule(trace, schedule)
    function = tvm.compile(schedule.mod, target=tvm_tuning.target(settings.threads)).jit()["main"]
    arrays = [tvm.runtime.tensor(array) for array in case.arrays()]
    return Entry(partial(function, *arrays), lambda: arrays[-1].numpy())


def halide(case: Case, settings: Settings) -> Entry | None:
    import halide_pipelines

    *inputs, output = case.arrays()
    call = halide_pipelines.compile_case(case.name, inputs, output, settings.threads)
    return Entry(call, lambda: output) if call else None


CONTESTANTS: dict[str, Callable[[Case, Settings], Entry | None]] = {
    "tirc": tirc,
    "tirc const": partial(tirc, constant_weights=True),
    "TVM": tuned_tvm,
    "ORT": onnx_runtime,
    "ORT const": partial(onnx_runtime, constant_weights=True),
    "PyTorch": pytorch,
    "NumPy": numpy,
    "Halide": halide,
}
