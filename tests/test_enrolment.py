from dataclasses import replace

import numpy as np
import pytest

import facedl
from facedl.datasets import make_faces
from facedl.errors import InputError
from facedl.methods import METHODS

NAMES = np.array(["Ann", "Bo", "Cy", "Di", "Wilhelmina", "Ed"])


@pytest.fixture(scope="module")
def faces():
    return make_faces(n_people=6, n_images=10).images.reshape(6, 10, 32, 32)


def fit(faces, n_people, method="recommended"):
    return METHODS[method].fit(np.vstack(faces[:n_people, :7]), np.repeat(NAMES[:n_people], 7))


def vectors(n_people, n_each, width=40):
    rng = np.random.default_rng(0)
    return rng.normal(size=(n_people, width, 1)) + rng.normal(size=(n_people, width, n_each))


def small(labels):
    return facedl.fit(np.hstack(vectors(len(labels), 2)), np.repeat(labels, 2))


@pytest.mark.parametrize("width", [12, 200])
def test_growing_from_one_person_ends_at_a_fresh_fit(width):
    people = vectors(12, 6, width)
    model = facedl.fit(people[0, :, :5], [0] * 5)
    for label in range(1, 12):
        model = facedl.enroll(model, people[label, :, :5], label)
    fresh = facedl.fit(np.hstack(people[:, :, :5]), np.repeat(range(12), 5))
    assert model.scorer.n_tuned >= 48
    probes = people[:, :, 5].T
    assert np.mean(model.predict(probes) == fresh.predict(probes)) > 0.9
    np.testing.assert_allclose(model.scorer.products, fresh.scorer.products)


def test_enrolling_updates_a_loaded_model(faces, tmp_path):
    facedl.save(replace(fit(faces, 4), metadata={"input": "crops"}), tmp_path / "m.facedl")
    before = facedl.load(tmp_path / "m.facedl")
    probes = np.vstack(faces[:, 7:])
    scores = before.scores(probes)
    assert not before.identify(faces[4, :7]).accepted.any()
    after = facedl.enroll(before, faces[4, :7], "Wilhelmina")
    assert not after.refits
    assert after.front_end is before.front_end
    assert after.metadata == {"input": "crops"}
    found = after.identify(faces[4, :7])
    assert found.accepted.all()
    assert set(found.labels) == {"Wilhelmina"}
    np.testing.assert_array_equal(before.scores(probes), scores)

    facedl.save(after, tmp_path / "m.facedl")
    again = facedl.load(tmp_path / "m.facedl")
    np.testing.assert_array_equal(again.scores(probes), after.scores(probes))
    np.testing.assert_array_equal(again.identify(probes).scores, after.identify(probes).scores)


def test_more_photos_of_known_people_in_any_size(faces):
    model = facedl.enroll(
        fit(faces, 3), faces[:2, 8].repeat(2, axis=1).repeat(2, axis=2), NAMES[:2]
    )
    model = facedl.enroll(model, faces[2, 8], "Cy")
    assert np.bincount(model.gallery.targets).tolist() == [8, 8, 8]
    assert model.identify(faces[:3, 8]).accepted.all()


def test_removal_leaves_what_a_fit_without_the_person_would(tmp_path):
    people = vectors(6, 6)
    removed = facedl.remove(facedl.fit(np.hstack(people), np.repeat(NAMES, 6)), "Wilhelmina")
    rest = [0, 1, 2, 3, 5]
    fresh = facedl.fit(np.hstack(people[rest]), np.repeat(NAMES[rest].tolist(), 6))
    facedl.save(removed, tmp_path / "removed")
    facedl.save(fresh, tmp_path / "fresh")
    assert (tmp_path / "removed").read_bytes() == (tmp_path / "fresh").read_bytes()


def test_a_removed_face_is_a_stranger(faces):
    model = fit(faces, 6)
    removed = facedl.remove(model, "Bo")
    assert "Bo" not in removed.classes
    assert not removed.identify(faces[1]).accepted.any()
    np.testing.assert_array_equal(removed.gallery.samples[7:], model.gallery.samples[14:])


@pytest.mark.parametrize("method", [key for key in METHODS if key != "recommended"])
def test_the_papers_methods_are_fitted_again(faces, method):
    faces = faces[:, :, ::2, ::2]
    before = replace(fit(faces, 2, method), metadata={"a": 1})
    assert before.refits
    grown = facedl.enroll(before, faces[2, :7], "Cy")
    np.testing.assert_array_equal(grown.dictionary, fit(faces, 3, method).dictionary)
    shrunk = facedl.remove(grown, "Cy")
    np.testing.assert_array_equal(shrunk.scores(faces[0]), before.scores(faces[0]))
    assert (shrunk.metadata, shrunk.image_shape) == ({"a": 1}, (16, 16))


def test_floats_join_a_gallery_of_bytes_unrounded(faces):
    model = facedl.enroll(fit(faces, 2, "crc"), faces[2, :2] / 255, "Cy")
    np.testing.assert_array_equal(model.gallery.samples[-1], faces[2, 1].ravel() / 255)


@pytest.mark.parametrize(
    ("known", "new"),
    [
        (["a", "b"], "a much longer name"),
        (np.array([1, 2], np.uint8), 300),
        (np.array([1, 2], np.uint8), -1),
        (np.array([1, 2**60 + 1], np.uint64), -1),
        (np.array([1, 2], np.float32), 2**24 + 1),
        ([False, True], 2),
    ],
)
def test_labels_survive_joining(known, new):
    model = facedl.enroll(small(known), np.ones(40), new)
    assert model.classes.tolist() == sorted([*np.asarray(known).tolist(), new])


@pytest.mark.parametrize(("known", "new"), [([1, 2], "Ann"), (["1", "2"], 3), (["a"], b"b")])
def test_labels_of_another_kind_are_refused(known, new):
    with pytest.raises(InputError, match="cannot join"):
        facedl.enroll(small(known), np.ones(40), new)


@pytest.mark.parametrize("method", ["recommended", "crc"])
def test_bad_samples_are_named(faces, method):
    model = fit(faces, 2, method)
    with pytest.raises(InputError, match="sample 1 of images is blank"):
        facedl.enroll(model, [faces[2, 0], np.zeros((32, 32))], "Cy")
    with pytest.raises(InputError, match="2 samples for 1 labels"):
        facedl.enroll(model, faces[2, :2], ["Cy"])
    with pytest.raises(InputError, match="no samples"):
        facedl.enroll(model, faces[2, :0], "Cy")


@pytest.mark.parametrize("label", [3, "1", None, [1]])
def test_removing_someone_unknown(label):
    with pytest.raises(InputError, match="is not enrolled"):
        facedl.remove(small([1, 2]), label)


def test_removing_the_last_person():
    with pytest.raises(InputError, match="only person"):
        facedl.remove(small(["Ann"]), "Ann")


def test_a_refit_needs_images_of_the_first_size(faces):
    model = facedl.fit_crc(np.vstack(faces[:2]), np.repeat([0, 1], 10), features="patches")
    assert facedl.enroll(model, faces[2], 2).gallery.samples.dtype == np.uint8
    with pytest.raises(InputError, match="resize them"):
        facedl.enroll(model, faces[2, :, :30], 2)
