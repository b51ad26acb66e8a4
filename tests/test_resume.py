"""A cell is read back only if nothing that decides it has changed."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import SVC
from toy import blobs, nearest_mean

import facedl
from facedl.evaluation import runner
from facedl.evaluation.fingerprint import fingerprint

DATA = blobs()
OTHER_PIXEL = DATA.images.copy()
OTHER_PIXEL[-1, -1, -1] ^= 1


def resumed(cache, **changes):
    arguments = {"data": DATA, "methods": [nearest_mean], "n_train": 4, "runs": 2} | changes
    return facedl.evaluate(**arguments, cache=cache).settings["cells"]["resumed"]


def test_an_interrupted_call_resumes_from_its_finished_cells(tmp_path, monkeypatch):
    started, run_cell = [], runner.run_cell

    def interrupted(experiment, cell):
        started.append(cell[1])
        if len(started) == 3:
            raise KeyboardInterrupt
        return run_cell(experiment, cell)

    (whole,) = facedl.evaluate(DATA, nearest_mean, runs=4)
    monkeypatch.setattr(runner, "run_cell", interrupted)
    with pytest.raises(KeyboardInterrupt):
        facedl.evaluate(DATA, nearest_mean, runs=4, cache=tmp_path)
    (entry,) = facedl.evaluate(DATA, nearest_mean, runs=4, cache=tmp_path)
    assert started == [0, 1, 2, 2, 3]
    assert np.array_equal(entry.predicted, whole.predicted)
    assert np.array_equal(entry.cumulative_match(), whole.cumulative_match())


@pytest.mark.parametrize(
    "change",
    [
        {"data": (OTHER_PIXEL, DATA.labels)},
        {"data": (DATA.images, np.char.upper(DATA.labels))},
        {"data": (DATA.images.reshape(-1, 5, 6), DATA.labels)},
        {"methods": [(nearest_mean, {"n_atoms": 3})]},
        {"n_train": 5},
        {"first": 2},
        {"seed": 2},
        {"noise": 0.1},
        {"occlusion": 0.1},
        {"strangers": 0.5},
        {"n_threads": 1},
    ],
)
def test_other_data_or_settings_are_computed_afresh(tmp_path, change):
    assert [resumed(tmp_path), resumed(tmp_path, **change), resumed(tmp_path)] == [0, 0, 2]


def test_other_facedl_code_is_computed_afresh(tmp_path, monkeypatch):
    resumed(tmp_path)
    monkeypatch.setattr(runner, "source_digest", lambda: "edited")
    assert resumed(tmp_path) == 0


def test_more_runs_and_rows_reuse_what_there_is(tmp_path):
    resumed(tmp_path)
    assert resumed(tmp_path, runs=3, methods={"svc": SVC(), "renamed": nearest_mean}) == 2
    assert resumed(tmp_path, runs=3, methods=[SVC(), SVC(C=2)]) == 3


def test_a_damaged_cell_is_computed_again(tmp_path):
    resumed(tmp_path)
    cell = next(tmp_path.iterdir())
    cell.write_bytes(cell.read_bytes()[:100])
    assert [resumed(tmp_path), resumed(tmp_path)] == [1, 2]


def define(source, value):
    names = {"__name__": "__main__"}
    exec(source.replace("VALUE", str(value)), names)
    return names["fit"]


@pytest.mark.parametrize(
    "source",
    [
        "def fit(): return VALUE",
        "def fit(k=VALUE): return k",
        "def fit(*, k=VALUE): return k",
        "K = VALUE\ndef fit(): return [K for _ in 'a']",
        "fit = (lambda k: lambda: k)(VALUE)",
        "import numpy as np\nA = np.zeros(5000)\nA[2500] = VALUE\ndef fit(): return A",
        "def helper(): return fit() + VALUE\ndef fit(): return helper()",
        "import functools\n@functools.cache\ndef f(): return VALUE\ndef fit(): return f()",
        "from functools import *\nfit = update_wrapper(partial(round, ndigits=VALUE), round)",
        "import numba\n@numba.njit\ndef helper(): return VALUE\ndef fit(): return helper()",
        "import contextlib\n@contextlib.contextmanager\ndef fit(): yield VALUE",
        "import functools\nfit = functools.partial(lambda k: k, VALUE)",
        "class A:\n def f(self): return VALUE\nclass B(A): pass\ndef fit(): return B()",
        "class A:\n @property\n def f(self): return VALUE\nfit = A()",
        "class A:\n @staticmethod\n def f(): return VALUE\nfit = A",
        "class A:\n def f(self): return self.k\na = A()\na.k = VALUE\nfit = a.f",
        "import dataclasses\n@dataclasses.dataclass\nclass fit:\n k: int = VALUE",
        "def fit(): return fit.k\nfit.k = VALUE",
        "def fit():\n from sklearn.svm import SVC\n return SVC(C=VALUE)",
        "from numpy import sin as f1, cos as f2\nf = fVALUE\ndef fit(): return f",
        "from facedl import fit_crc\ndef fit(): return fit_crc, VALUE",
    ],
)
def test_the_digest_follows_code_and_all_that_it_refers_to(source):
    first, again, other = (fingerprint(define(source, value)) for value in (1, 1, 2))
    assert None not in (first, other)
    assert first == again != other


def test_a_function_inside_a_pipeline_is_followed():
    digests = {
        fingerprint(
            make_pipeline(FunctionTransformer(define("fit = lambda X: X**VALUE", k)), SVC())
        )
        for k in (1, 1, 2)
    }
    assert len(digests - {None}) == 2


@pytest.mark.parametrize(
    "source",
    [
        "import toy\ndef fit(): return toy.rows",
        "def fit():\n import toy",
        "def fit(): return globals()['K']",
        "def fit(): return open('weights')",
        "import os\ndef fit(): return os.environ['K']",
        f"import numpy\ndef fit(): return numpy.load({__file__!r})",
        "import threading\nlock = threading.Lock()\ndef fit(): return lock",
    ],
)
def test_what_cannot_be_followed_has_no_digest(source):
    assert fingerprint(define(source, 1)) is None


def test_a_row_with_no_digest_is_never_cached(tmp_path):
    def fit(Y, labels):
        return tmp_path and nearest_mean(Y, labels)

    result = facedl.evaluate(DATA, [fit, nearest_mean], runs=1, cache=tmp_path)
    assert result.settings["cells"]["never_cached"] == ["fit"]
    assert len(list(tmp_path.iterdir())) == 1


def test_the_digest_is_the_same_in_another_process():
    code = "import toy, facedl.evaluation.fingerprint as f\n"
    code += "print(f.fingerprint([toy.nearest_mean, {*'abcde'}]))"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parent), "PYTHONHASHSEED": "1"}
    printed = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert printed.strip() == fingerprint([nearest_mean, {*"abcde"}])
