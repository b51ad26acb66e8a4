"""The comparisons behind docs/performance.md: facedl and its peers on the same problems."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import dictlearn
import numba
import numpy as np
import spams
from dictlearn.classification import DDLClassifier, LCDLClassifier, SRCClassifier
from peers_patches import encoders
from scipy.linalg.lapack import dposv
from sets import DATA
from sklearn.linear_model import orthogonal_mp
from threadpoolctl import threadpool_limits

import facedl
from facedl.evaluation.splits import draw_split

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from reference import methods as equations
from reference import sparse as oracle
from reference.sparse import unit_columns


@dataclass(frozen=True)
class Case:
    """`calls` holds "facedl" and its peers. `loss` rates a call's result; lower is better."""

    work: str
    problem: str
    target: float
    calls: dict[str, Callable]
    loss: Callable

    def __str__(self):
        return f"{self.work}, {self.problem}"


@contextmanager
def thread_limit(n):
    """Hold BLAS, OpenMP and numba, and so facedl and every peer, to `n` threads."""
    before = numba.get_num_threads()
    numba.set_num_threads(n)
    with threadpool_limits(n):
        yield
    numba.set_num_threads(before)


@cache
def faces():
    """760 training images and their labels, then the others: Yale B, or else synthetic faces."""
    path = DATA / "YaleB_32x32.mat"
    data = facedl.load_dataset(path) if path.exists() else facedl.datasets.make_faces(38, 64)
    labels = np.unique(data.labels, return_inverse=True)[1]
    train, test = draw_split(labels, 20, 5, 0)
    return data.images[train], labels[train], data.images[test], labels[test]


def columns(images):
    return np.asfortranarray(unit_columns(images.reshape(len(images), -1).T.astype(float)))


@cache
def signals(n_features, n_atoms, n_samples):
    """Unit atoms and samples: faces at 1024 features, otherwise Gaussian."""
    if n_features == 1024:
        train, _, test, _ = faces()
        return columns(train)[:, :n_atoms], columns(np.vstack([test, train]))[:, :n_samples]
    rng = np.random.default_rng(0)
    return tuple(columns(rng.normal(size=(n, n_features))) for n in (n_atoms, n_samples))


def omp_case(d, n_atoms, n, sparsity, dtype):
    D, Y = (array.astype(dtype) for array in signals(d, n_atoms, n))
    calls = {
        "facedl": lambda: facedl.omp(D, Y, sparsity),
        "SPAMS": lambda: spams.omp(
            Y, D, L=sparsity, eps=0.0, lambda1=0.0, numThreads=numba.get_num_threads()
        ),
        "dictlearn": lambda: dictlearn.sparse_encode(Y.T, D.T, n_nonzero_coefs=sparsity).T,
    }
    problem = f"{d}×{n_atoms}, sparsity {sparsity}, {np.dtype(dtype)}"
    return Case("OMP", problem, 2.5, calls, lambda X: np.linalg.norm(Y - D @ X))


def scikit_learn_case():
    D, Y = signals(1024, 760, 1000)
    calls = {
        "facedl": lambda: facedl.omp(D, Y, 30),
        "scikit-learn": lambda: orthogonal_mp(D, Y, n_nonzero_coefs=30, precompute=True),
    }
    problem = "1024×760, sparsity 30, float64"
    return Case("OMP, scikit-learn", problem, 10, calls, lambda X: np.linalg.norm(Y - D @ X))


def lasso_case(d, n_atoms, n, lam):
    D, Y = signals(d, n_atoms, n)
    calls = {
        "facedl": lambda: facedl.lasso(D, Y, lam),
        "SPAMS": lambda: spams.lasso(Y, D=D, lambda1=lam, numThreads=numba.get_num_threads()),
    }

    def objective(X):
        return np.linalg.norm(Y - D @ X) ** 2 / 2 + lam * abs(X).sum()

    return Case("Lasso", f"{d}×{n_atoms}, λ {lam:g}", 2, calls, objective)


def ksvd_case(d, n_atoms, n, sparsity, n_iter, exact):
    D, Y = signals(d, n_atoms, n)
    peer = dictlearn.DictionaryLearning(
        n_atoms, fit_algorithm="ksvd" if exact else "aksvd", n_nonzero_coefs=sparsity,
        max_iter=n_iter, dict_init=D.T, random_state=0,
    )  # fmt: skip
    calls = {
        "facedl": lambda: facedl.ksvd(Y, n_atoms, sparsity, n_iter, exact=exact, init=D)[0],
        "dictlearn": lambda: peer.fit(Y.T).components_.T,
    }

    def residual(D):
        return np.linalg.norm(Y - D @ facedl.omp(D, Y, sparsity))

    work = f"K-SVD, {'exact' if exact else 'approximate'}"
    return Case(work, f"{d}×{n_atoms}, sparsity {sparsity}", 4, calls, residual)


def error_rate(model):
    _, _, images, labels = faces()
    is_ours = isinstance(model, facedl.Model)
    return np.mean(model.predict(images if is_ours else columns(images).T) != labels)


def stacked_case(name, n_atoms):
    """dictlearn starts at random, its fastest way; facedl's time includes its K-SVD start."""
    images, labels, *_ = faces()
    rows, common = columns(images).T, {"n_nonzero_coefs": 30, "random_state": 0}
    if name == "D-KSVD":
        fit, peer = facedl.fit_dksvd, DDLClassifier(n_atoms, **common)
    else:
        fit, peer = facedl.fit_lcksvd2, LCDLClassifier(n_atoms // 38, **common)
    calls = {
        "facedl": lambda: fit(images, labels, n_atoms=n_atoms, n_nonzero=30),
        "dictlearn": lambda: peer.fit(rows, labels),
    }
    return Case(f"{name} fit", f"1024×{n_atoms}, sparsity 30", 5, calls, error_rate)


def lcc_case(d, n_atoms, n, gamma):
    D, Y = signals(d, n_atoms, n)
    expected = oracle.lcc(D, Y[:, :5], gamma)

    def by_cholesky():
        gram, codes = D.T @ D, Y.T @ D
        penalties = gamma * np.exp(np.sqrt(np.maximum(2 - 2 * codes, 0)))
        for code, penalty in zip(codes, penalties, strict=True):
            system = gram.copy()
            system.flat[:: n_atoms + 1] += penalty
            code[:] = dposv(system.T, code, lower=True, overwrite_a=True)[1]
        return codes.T

    calls = {"facedl": lambda: facedl.lcc(D, Y, gamma), "LAPACK": by_cholesky}
    problem = f"{d}×{n_atoms}, γ {gamma:g}"
    return Case("LCC", problem, 12, calls, lambda W: max(abs(W[:, :5] - expected).max(), 1e-8))


def dense_fit_case(name):
    """The peer is the test oracle, with facedl's graph so that its Python loop does not count."""
    images, labels, probes, truth = faces()
    Y, method = columns(images), facedl.METHODS[name]
    shared = {"n_atoms": 760, "n_nonzero": 80, "n_iter": 10}
    shared |= {key: method.defaults[key] for key in ("alpha", "beta")}
    if name == "mfi-dl":
        peer = partial(equations.msdl_fit, Y, columns(images[:, :, ::-1]), labels, **shared)
    else:
        shared |= {key: method.defaults[key] for key in ("gamma", "k")}
        more = {"relearn": name == "drla", "graph": facedl.atom_laplacian}
        peer = partial(equations.lcle_fit, Y, labels, **shared, **more)

    def loss(result):
        if isinstance(result, facedl.Model):
            return error_rate(result)
        codes = facedl.omp(result[0], columns(probes), 80)
        return np.mean((result[1] @ codes).argmax(axis=0) != truth)

    calls = {"facedl": lambda: method.fit(images, labels, **shared), "numpy": peer}
    return Case(f"{'MSDL' if name == 'mfi-dl' else method.title} fit", "1024×760", 5, calls, loss)


def patch_case(size):
    calls = encoders(facedl.datasets.make_faces(16, 16, size).images)
    expected = calls["facedl"]().astype(int)
    problem = "256 images of {}×{}".format(*size)
    return Case("Patch encoding", problem, 4, calls, lambda found: abs(found - expected).max())


def probe_case(name):
    images, labels, probes, _ = faces()
    model, row = facedl.METHODS[name].fit(images, labels), columns(probes[:1]).T
    peer = SRCClassifier(n_nonzero_coefs=60).fit(columns(images).T, labels)
    calls = {
        "facedl": lambda: (model.predict(probes[:1]), model)[1],
        "dictlearn": lambda: (peer.predict(row), peer)[1],
    }
    return Case("One probe", facedl.METHODS[name].title, 20, calls, error_rate)


def cases() -> Iterator[Case]:
    for shape in [
        (1024, 760, 1000, 30),
        (1024, 760, 1000, 60),
        (300, 450, 3000, 20),
        (64, 256, 20000, 8),
    ]:
        yield from (omp_case(*shape, dtype) for dtype in (np.float64, np.float32))
    yield scikit_learn_case()
    for shape in [
        (1024, 760, 300, 1e-3),
        (1024, 760, 1000, 5e-3),
        (300, 450, 1000, 0.1),
        (64, 256, 10000, 0.2),
    ]:
        yield lasso_case(*shape)
    for exact in (False, True):
        for shape in [(1024, 760, 2000, 30, 2), (300, 450, 2000, 20, 2), (64, 256, 20000, 8, 3)]:
            yield ksvd_case(*shape, exact)
    for name in ("D-KSVD", "LC-KSVD2"):
        yield from (stacked_case(name, n_atoms) for n_atoms in (760, 380))
    for shape in [
        (1024, 760, 1000, 1e-4),
        (1024, 760, 1000, 0.05),
        (300, 450, 2000, 0.01),
        (64, 256, 4000, 0.01),
    ]:
        yield lcc_case(*shape)
    yield from map(dense_fit_case, ("lcle", "drla", "mfi-dl"))
    yield from map(patch_case, [(32, 32), (64, 52)])
    yield from map(probe_case, ("recommended", "drla", "msdl-lcc", "src"))
