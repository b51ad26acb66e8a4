"""pytest-benchmark groups: facedl beside its peers, and each kernel beside its oracle."""

import pytest
from cases import cases, oracle, signals, thread_limit

import facedl

CALLS = {
    f"{case}: {name}": (str(case), call) for case in cases() for name, call in case.calls.items()
}

D, Y = signals(64, 256, 200)
KERNELS = {
    "omp": (lambda: facedl.omp(D, Y, 8), lambda: oracle.omp(D, Y, 8)),
    "lasso": (lambda: facedl.lasso(D, Y, 0.2), lambda: oracle.lasso(D, Y, 0.2)),
    "lcc": (lambda: facedl.lcc(D, Y, 0.01), lambda: oracle.lcc(D, Y, 0.01)),
    "ksvd": (
        lambda: facedl.ksvd(Y, 80, 4, 2, init=D[:, :80]),
        lambda: oracle.ksvd(Y, D[:, :80], 4, 2),
    ),
    "graph": (lambda: facedl.atom_laplacian(D, 5), lambda: oracle.atom_laplacian(D, 5)),
}
for kernel, (ours, plain) in KERNELS.items():
    CALLS[f"{kernel} kernel: facedl"] = kernel, ours
    CALLS[f"{kernel} kernel: oracle"] = kernel, plain


# "ours" in a name lets `-k ours` leave out the peers.
@pytest.mark.parametrize("name", CALLS, ids=lambda name: name.replace(": facedl", ": ours"))
def test_speed(benchmark, name):
    benchmark.group, call = CALLS[name]
    with thread_limit(1):
        call()  # compiles
        assert benchmark(call) is not None
