"""Beside PyTorch and TVM, which bring their own OpenMP and LLVM."""

import pytest
import torch
import tvm
from kernels import DENSE, copying, run_python
from tvm.script import tirx

import tirc

TVM_DENSE = DENSE.replace("T.block", "T.sblock").replace("@T.prim_func", "@T.prim_func(s_tir=True)")


def tvm_function(index=int):
    sizes = {name: index(size) for name, size in dict(M=12, N=40, K=24).items()}
    return tvm.script.from_source(TVM_DENSE[TVM_DENSE.index("@") :], {"T": tirx, **sizes})


@pytest.mark.parametrize("order", ["tirc tvm torch", "torch tvm tirc"])
def test_one_process_in_either_order(order):
    program = f"""
        from kernels import DENSE, operands
        a, b = operands(128, 128, 128)
        sizes = dict(M=128, N=128, K=128)

        def tirc():
            import tirc
            return tirc.compile(DENSE, defines=sizes, threads=2)(a, b)

        def torch():
            import torch
            return (torch.from_numpy(a) @ torch.from_numpy(b)).abs_().numpy()

        def tvm():
            import tvm, tvm.script.tirx as T
            c = tvm.runtime.tensor(a)
            function = tvm.script.from_source({TVM_DENSE[TVM_DENSE.index("@") :]!r}, sizes | dict(T=T))
            tvm.compile(function, "llvm")(tvm.runtime.tensor(a), tvm.runtime.tensor(b), c)
            return c.numpy()

        print([bool((abs(globals()[name]()) == abs(a @ b)).all()) for name in "{order}".split() * 2])
        print(len({{line.split()[-1] for line in open("/proc/self/maps") if "libgomp" in line}}))
        """
    assert run_python(program) == f"{[True] * 6}\n1\n"


def test_a_fork_of_pytorchs_threads_imports_tirc():
    program = """
        import multiprocessing, torch
        from kernels import DENSE, operands

        def work():
            import tirc
            a, b = operands(128, 128, 128)
            return bool((tirc.compile(DENSE, defines=dict(M=128, N=128, K=128), threads=2)(a, b) == a @ b).all())

        torch.set_num_threads(2)
        torch.ones(1 << 22).exp()
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(pool.apply_async(work).get(60))
        """
    assert run_python(program) == "True\n"


def test_tensors_in_and_out():
    dense = tirc.compile(DENSE)
    a, b = torch.randint(-4, 5, (13, 24)).float()[1:], torch.nn.Parameter(torch.ones(24, 40))
    assert torch.equal(dense(a, b), a @ b)
    c = torch.empty(12, 40)
    assert dense(a.numpy(), b, c) is c and torch.equal(c, a @ b)
    half = torch.arange(6).bfloat16()
    assert torch.equal(tirc.compile(copying("bfloat16"))(half), half.flip(0))
    assert tirc.BijectiveLayout("HW", "WH").forward_array(a).equal(a.T)
    for wrong in [b.double(), b.T.contiguous().T, b.to("meta"), b.detach().to_sparse()]:
        with pytest.raises(tirc.ArgumentError, match="`B`"):
            dense(a, wrong)


def test_a_negated_view_is_refused():
    text = copying("float32").replace(
        'A: T.Buffer((6,), "float32")', 'A: T.Buffer((6,), "float32", strides=(2,))'
    )
    reverse, z = tirc.compile(text), torch.arange(6) * 1j
    assert torch.equal(reverse(z.imag), z.imag.flip(0))
    with pytest.raises(tirc.ArgumentError, match="`A` is a negated view"):
        reverse(z.conj().imag)


def test_tvms_functions_and_tensors():
    a, b = torch.ones(12, 24), torch.ones(24, 40)
    for source in [tvm_function(), tvm.IRModule({"main": tvm_function()})]:
        c = tvm.runtime.empty((12, 40), "float32")
        tirc.compile(source)(tvm.runtime.from_dlpack(a), b, c)
        assert (c.numpy() == 24).all()


def test_a_kernel_closes_over_tvms_values():
    n, two = tvm.te.var("n", "int64"), tirx.int64(2)

    @tirc.script.tir.prim_func
    def ramp(a: tirx.handle):
        A = tirx.match_buffer(a, (n,), "int64")
        for i in range(n):
            A[i] = i * two

    assert tirc.compile(ramp)(n=3).tolist() == [0, 2, 4]


def test_a_trace_that_tvm_printed_runs_unchanged():
    function = tvm_function(tirx.int64)
    theirs = tvm.s_tir.Schedule(function, seed=1)
    i, j, k = theirs.get_loops("C")
    _, inner = theirs.split(j, theirs.sample_perfect_tile(j, 2))
    theirs.annotate(i, "pragma_auto_unroll_max_step", theirs.sample_categorical([0, 16], [0.5, 0.5]))
    theirs.transform_layout("C", "A", lambda i, k: (tirx.int64(1) * i, k))
    theirs.transform_layout("C", "B", lambda k, j: (k, j // 16, j % 16), pad_value=0.0)
    swap = tvm.tirx.IndexMap.from_func(lambda i, j: (j, i), inverse_index_map=lambda j, i: (i, j))
    theirs.transform_layout("C", "C", swap)
    names = {"tvm": tvm, "s_tir": tvm.s_tir, "T": tirx}
    exec(str(theirs.trace), names)
    results = []
    for replay in [
        names["apply_trace"],
        lambda sch: sch.apply(str(theirs.trace)),
        lambda sch: sch.apply(theirs.trace),
    ]:
        ours = tirc.Schedule(function)
        replay(ours)
        results.append(ours.mod)
        a, b = torch.rand(12, 24).round(), torch.rand(24, 40).round()
        blocked = torch.nn.functional.pad(b, (0, 8)).reshape(24, 3, 16)
        assert torch.equal(tirc.compile(ours)(a, blocked), (a @ b).T)
    assert all(tirc.structural_equal(results[0], other) for other in results)
    ours.copy().transform_layout("C", "A", eval("lambda i, k: (T.int64(11) - i, k)", names))
    ours.copy().transform_layout("C", "A", swap, pad_value=tirx.float32(0))
    back = tvm.s_tir.Schedule(function)
    tvm.s_tir.Trace.apply_json_to_schedule(ours.trace.as_json(), back)
    tvm.ir.assert_structural_equal(back.mod, theirs.mod)
