import numpy as np
import pytest
from PIL import Image, ImageDraw

import facedl
from facedl.datasets import make_faces
from facedl.errors import InputError
from facedl.evaluation.splits import draw_split
from facedl.methods import METHODS
from facedl.model import verifier

from reference import ridge as oracle


def embeddings(n_people, n_each, width=64, seed=0):
    """Vectors as (people, samples, width)."""
    rng = np.random.default_rng(seed)
    return rng.normal(size=(n_people, 1, width)) + 0.7 * rng.normal(size=(n_people, n_each, width))


def columns(vectors):
    return vectors.reshape(-1, vectors.shape[-1]).T


def fit_people(vectors):
    return facedl.fit(columns(vectors), np.repeat(np.arange(len(vectors)), vectors.shape[1]))


def non_faces():
    rng = np.random.default_rng(0)
    y, x = np.mgrid[:32, :32]
    ramps = [x * np.cos(angle) + y * np.sin(angle) for angle in range(6)]
    noise = [np.kron(rng.random((n, n)), np.ones((32 // n, 32 // n))) for n in (2, 4, 8, 16, 32)]
    text = Image.new("L", (32, 32), 255)
    ImageDraw.Draw(text).text((1, 2), "Hello\nworld", 0)
    return np.array([*ramps, *noise, np.hypot(x - 16, y - 16), np.sin(x), x == y, np.array(text)])


@pytest.fixture(scope="module")
def faces():
    return make_faces(n_people=16, n_images=12).images.reshape(16, 12, 32, 32)


def fit_faces(faces, n_people, n_each=8, method="recommended"):
    images = faces[:n_people, :n_each].reshape(-1, 32, 32)
    return METHODS[method].fit(images, np.repeat(np.arange(n_people), n_each))


def test_scores_of_probes_and_of_left_out_people_match_refitting():
    vectors = embeddings(5, 6, width=20)
    X, H, targets = columns(vectors[:, :4]).T, columns(vectors[:, 4:]).T, np.repeat(range(5), 4)
    cohort = verifier.Cohort(X, targets)
    ridge, typical = verifier._RIDGE, cohort._typical
    np.testing.assert_allclose(
        cohort._strangers, oracle.stranger_scores(X, targets, ridge, typical)
    )
    named = np.repeat(range(5), 2)
    expected = oracle.claim_scores(X, targets, H, ridge, oracle.spread(X), typical)
    np.testing.assert_allclose(cohort.score(H, named), expected[range(10), named])


@pytest.mark.parametrize("width", [32, 512])
@pytest.mark.parametrize("rate", [0.01, 0.05, 0.3])
def test_the_rate_holds_for_real_strangers(rate, width):
    people = embeddings(60, 8, width)
    model = fit_people(people[:, :6])
    strangers = columns(embeddings(3000, 1, width, seed=1))
    assert rate / 4 < model.identify(strangers, rate).accepted.mean() < 2 * rate
    found = model.identify(columns(people[:, 6:]), rate)
    np.testing.assert_array_equal(found.labels, model.predict(columns(people[:, 6:])))
    assert found.accepted.mean() > 0.75


def test_the_rate_holds_over_many_cohorts(monkeypatch):
    monkeypatch.setattr(verifier, "EXACT_SAMPLES", 300)
    monkeypatch.setattr(verifier, "_COHORT_SAMPLES", 250)
    people = embeddings(200, 6, 128)
    model = fit_people(people[:, :5])
    assert model.identify(columns(embeddings(2000, 1, 128, seed=1))).accepted.mean() < 0.02
    assert model.identify(columns(people[:, 5:])).accepted.mean() > 0.9
    assert len(model._verification[1]._cohorts) == 4


@pytest.mark.parametrize("n_people", [1, 2, 3, 4, 8])
def test_a_household_lets_in_its_own_and_few_others(faces, n_people):
    model = fit_faces(faces, n_people)
    assert model.identify(faces[n_people:].reshape(-1, 32, 32)).accepted.mean() <= 0.05
    assert model.identify(faces[:n_people, 8:].reshape(-1, 32, 32)).accepted.any()
    assert not model.identify(non_faces(), 0.1).accepted.any()


def test_one_photo_of_one_person_lets_in_no_stranger(faces):
    model = fit_faces(faces, 1, 1)
    assert model.identify(faces[0, 0]).accepted.all()
    assert not model.identify(faces[1:, 0]).accepted.any()
    assert not model.identify(non_faces()).accepted.any()


@pytest.mark.parametrize("method", METHODS)
def test_every_method_identifies(faces, method):
    model = fit_faces(faces, 4, 5, method)
    blanks = [np.zeros((32, 32)), np.full((32, 32), 200)]
    found = model.identify(np.array([*blanks, *faces[:4, 0], *non_faces()]))
    assert found.labels[:6].tolist() == [None, None, 0, 1, 2, 3]
    np.testing.assert_array_equal(np.flatnonzero(found.accepted), [2, 3, 4, 5])
    assert found.scores[:2].tolist() == [0, 0]


def test_only_blank_probes(faces):
    found = fit_faces(faces, 2, 2).identify(np.zeros((32, 32)))
    assert (found.labels.tolist(), found.accepted.tolist()) == ([None], [False])


def test_copies_do_not_move_the_threshold():
    people = embeddings(6, 12)
    probes = columns(np.concatenate([people[:, 6:], embeddings(6, 6, seed=1)]))
    plain = fit_people(people[:, :6]).identify(probes)
    copied = fit_people(np.tile(people[:, :6], (1, 3, 1))).identify(probes)
    np.testing.assert_array_equal(copied.accepted, plain.accepted)
    np.testing.assert_allclose(copied.scores[plain.accepted], plain.scores[plain.accepted])


def test_one_photo_under_two_names_does_not_lock_everyone_out():
    people = embeddings(40, 8, 256)
    people[0, 0] = people[1, 0]
    assert fit_people(people[:, :6]).identify(columns(people[:, 6:])).accepted.mean() > 0.9


@pytest.mark.parametrize("rate", [0, 1, 5, -0.1, np.nan, "1%", None])
def test_a_bad_rate(rate):
    with pytest.raises(InputError, match="false_accept_rate"):
        fit_people(embeddings(2, 2)).identify(np.ones(64), rate)


def test_half_of_yale_b_enrolled(real_data):
    data = facedl.load_dataset(real_data / "YaleB_32x32.mat")
    train, test = draw_split(data.labels, 20, 5)
    enrolled = data.labels % 2 == 0
    model = facedl.fit(data.images[train[enrolled[train]]], data.labels[train[enrolled[train]]])
    test = test[::3]
    found = model.identify(data.images[test])
    assert found.accepted[~enrolled[test]].mean() <= 0.025
    assert (found.accepted & (found.labels == data.labels[test]))[enrolled[test]].mean() >= 0.96
    for name in ("coil20_columns.mat", "usps_struct.mat"):
        objects = facedl.load_dataset(real_data / "layouts" / name).images[::6]
        assert not model.identify(objects).accepted.any()


def test_one_blurred_person_does_not_draw_in_blurred_strangers(real_data):
    data = facedl.load_dataset(real_data / "LFW86_32x32.npz")
    people = np.unique(data.labels, return_inverse=True)[1]
    blurred = data.resized((12, 12)).resized((32, 32)).images
    images = np.where((people == 0)[:, None, None], blurred, data.images)
    model = facedl.fit(images[people < 20], people[people < 20])
    assert model.identify(blurred[people >= 20][::3]).accepted.mean() < 0.1


def test_a_photo_under_two_names_does_not_shut_the_others_out():
    data = facedl.datasets.make_faces(5, 12)
    trains = np.arange(60) % 12 < 8
    model = facedl.fit(data.images[trains], data.labels[trains])
    probes = data.images[~trains & (data.labels > 1)]
    before = model.identify(probes).accepted.mean()
    after = facedl.enroll(model, data.images[0], 1).identify(probes).accepted.mean()
    assert after >= before - 0.2 > 0.3
