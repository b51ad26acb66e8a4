import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import Normalizer, StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import facedl
from facedl import sklearn as adapters
from facedl.datasets import make_faces
from facedl.methods import METHODS


@pytest.fixture(scope="module")
def faces():
    data = make_faces(4, 9, size=(16, 16))
    return data.images, data.Y.T, data.labels


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", adapters.__all__)
def test_estimator_checks(name):
    results = check_estimator(getattr(adapters, name)(), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@pytest.mark.parametrize("method", METHODS.values(), ids=METHODS)
def test_a_classifier_is_its_function(faces, method):
    images, rows, labels = faces
    kind = getattr(adapters, method.title.replace("-", "") + "Classifier")
    expected = method.fit(images, labels).scores(images).T
    assert_allclose(kind().fit(images, labels).decision_function(images), expected)
    flat = kind(image_shape=(16, 16)).fit(rows, labels)
    assert_allclose(flat.decision_function(rows), expected, atol=1e-6)


def test_faces_keep_their_checks(faces):
    _, rows, labels = faces
    for estimator in (adapters.MSDLLCCClassifier(), adapters.PatchDictionary()):
        with pytest.raises(ValueError, match="image_shape"):
            estimator.fit(rows, labels)
    with pytest.raises(ValueError, match="blank"):
        adapters.CRCClassifier().fit(rows, labels).predict(0 * rows)


def test_the_coders_are_their_functions(faces):
    rows = Normalizer().fit_transform(faces[1])
    D, X = rows[:20], rows[20:]
    for coder, expected in [
        (adapters.OMPCoder(D, 3), facedl.omp(D.T, X.T, 3).toarray()),
        (adapters.LassoCoder(D, 0.01), facedl.lasso(D.T, X.T, 0.01).toarray()),
        (adapters.LCCCoder(D, 0.1), facedl.lcc(D.T, X.T, 0.1)),
    ]:
        assert_array_equal(coder.fit_transform(X), expected.T)
    assert_array_equal(adapters.KSVD(8, 2).fit(X).components_, facedl.ksvd(X.T, 8, 2)[0].T)


def test_pipelines_and_grid_search(faces):
    _, rows, labels = faces
    pipeline = make_pipeline(
        adapters.PatchDictionary(image_shape=(16, 16)), StandardScaler(), RidgeClassifier(100)
    )
    assert np.mean(pipeline.fit(rows[::2], labels[::2]).predict(rows[1::2]) == labels[1::2]) > 0.7
    search = GridSearchCV(adapters.DRLAClassifier(), {"n_atoms": [1, 20]}, cv=3).fit(rows, labels)
    assert search.best_params_ == {"n_atoms": 20}


def test_local_codes_follow_the_scale_of_raw_pixels():
    from facedl.sklearn import LCCCoder

    rows = facedl.datasets.make_faces(3, 4, (8, 8)).Y.T
    assert np.allclose(LCCCoder().fit_transform(rows), np.eye(12), atol=1e-3)
