"""Array files. Each layout is made from known faces, which must come back exactly."""

import io
import zipfile

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp

from facedl import FacedlError, load_dataset
from facedl.datasets import make_faces
from facedl.errors import DataError, InputError, LimitError
from facedl.io.load import load_split

FACES = make_faces(5, 6, size=(24, 24)).images
TALL = make_faces(5, 6, size=(28, 20)).images
LABELS = np.repeat([1, 2, 3, 4, 5], 6)
NAMES = np.array(["Ann", "Bo", "Zoë", "=1+1", "Ed Li"])
FEATURES = np.random.default_rng(0).normal(size=(30, 256))
TRAIN = np.arange(30) % 6 < 3


def flat(images):
    """One row an image, pixels by column, as in MATLAB."""
    return images.transpose(0, 2, 1).reshape(len(images), -1)


def cell(items):
    array = np.empty(len(items), object)
    for index, item in enumerate(items):
        array[index] = item
    return array


def save(folder, variables, suffix=".mat"):
    path = folder / f"data{suffix}"
    scipy.io.savemat(path, variables) if suffix == ".mat" else np.savez(path, **variables)
    return path


ROWS, STACK, PEOPLE = flat(FACES), FACES.transpose(1, 2, 0), np.split(FACES, 5)
COLOUR = np.stack([FACES] * 3, axis=3)
LAYOUTS = {
    "rows": {"a": ROWS, "b": LABELS},
    "columns of doubles": {"a": ROWS.T * 1.0, "b": LABELS[:, None] * 1.0},
    "pixels by row": {"a": FACES.reshape(30, -1), "b": LABELS},
    "samples last": {"a": STACK, "b": LABELS},
    "samples first": {"a": FACES, "b": LABELS},
    "one channel": {"a": STACK[:, :, None], "b": LABELS},
    "colour, samples last": {"a": COLOUR.transpose(1, 2, 3, 0), "b": LABELS},
    "colour, samples first": {"a": COLOUR, "b": LABELS},
    "colour, channels first": {"a": COLOUR.transpose(0, 3, 1, 2), "b": LABELS},
    "sparse": {"a": scipy.sparse.csc_array(ROWS * 1.0), "b": LABELS},
    "one-hot rows": {"a": ROWS, "b": np.eye(5)[LABELS - 1]},
    "plus and minus one": {"a": ROWS.T, "b": 2 * np.eye(5)[LABELS - 1].T - 1},
    "labels twice": {"a": ROWS, "b": LABELS, "c": np.eye(5)[LABELS - 1]},
    "other variables": {"a": ROWS, "b": LABELS, "n": 5, "id": np.arange(30), "mean": FACES[0] / 2},
    "nested struct": {"s": {"t": {"a": ROWS}, "b": LABELS, "note": "hello", "none": []}},
    "struct array": {
        "s": np.array(list(zip(FACES, LABELS, strict=True)), [("im", "O"), ("who", "O")])
    },
    "cell of images": {"a": cell(FACES), "b": LABELS},
    "cell of vectors": {"a": cell(ROWS), "b": cell(LABELS)},
    "samples and labels in one cell": {"a": cell([ROWS, LABELS])},
    "labels beside a person axis": {"a": ROWS.reshape(5, 6, -1).T, "b": LABELS},
    "label column first": {"a": np.c_[LABELS, ROWS]},
    "label column last": {"a": np.c_[ROWS, LABELS] * 1.0},
    "label row": {"a": np.c_[LABELS, ROWS].T},
    "counts": {"a": ROWS.T, "n": [6] * 5},
    "pixels, images, people": {"a": ROWS.reshape(5, 6, -1).T},
    "people, images, pixels": {"a": ROWS.reshape(5, 6, -1)},
    "height, width, images, people": {"a": FACES.reshape(5, 6, 24, 24).transpose(2, 3, 1, 0)},
    "a matrix a person": {"a": cell([flat(p).T for p in PEOPLE])},
    "rows a person": {"a": cell([flat(p) for p in PEOPLE])},
    "a stack a person": {"a": cell([p.transpose(1, 2, 0) for p in PEOPLE])},
    "a cell a person": {"a": cell([cell(p) for p in PEOPLE])},
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_matlab_layouts(tmp_path, layout):
    data = load_dataset(save(tmp_path, LAYOUTS[layout]))
    assert np.array_equal(data.images, FACES)
    assert np.array_equal(data.labels, LABELS)
    assert data.split is None


@pytest.mark.parametrize(
    ("variables", "suffix"),
    [
        ({"a": ROWS, "b": NAMES[LABELS - 1]}, ".mat"),
        ({"a": ROWS, "b": cell(NAMES[LABELS - 1])}, ".mat"),
        ({"a": cell([flat(p).T for p in PEOPLE]), "b": cell(NAMES)}, ".mat"),
        ({"a": ROWS.reshape(5, 6, -1).T, "b": cell(NAMES)}, ".mat"),
        ({"a": FACES, "b": np.char.encode(NAMES[LABELS - 1])}, ".npz"),
        ({"data": FACES.reshape(30, -1), "images": FACES, "b": NAMES[LABELS - 1]}, ".npz"),
    ],
)
def test_names_as_labels(tmp_path, variables, suffix):
    data = load_dataset(save(tmp_path, variables, suffix))
    assert np.array_equal(data.images, FACES)
    assert np.array_equal(data.labels, NAMES[LABELS - 1])


@pytest.mark.parametrize("rows", [flat(TALL), TALL.reshape(30, -1)], ids=["columns", "rows"])
@pytest.mark.parametrize(
    "shape",
    [{"nRow": 28, "nCol": 20}, {"w": 20, "h": 28}, {"imsize": [28, 20]}, {"m": 20, "n": 28}],
)
def test_the_shape_comes_from_the_file(tmp_path, rows, shape):
    assert np.array_equal(
        load_dataset(save(tmp_path, {"a": rows, "b": LABELS} | shape)).images, TALL
    )


def test_the_shape_and_the_order_come_from_the_user(tmp_path):
    path = save(tmp_path, {"a": flat(TALL), "b": LABELS})
    assert load_dataset(path).images is None
    assert np.array_equal(load_dataset(path, image_shape=(28, 20)).images, TALL)
    forced = load_dataset(path, image_shape=(20, 28), pixel_order="rows")
    assert np.array_equal(forced.images, TALL.transpose(0, 2, 1))
    assert load_dataset(path, image_shape=(28, 20), size=(7, 5)).images.shape == (30, 7, 5)
    with pytest.raises(DataError, match="--image-shape"):
        load_dataset(path, size=(7, 5))
    with pytest.raises(DataError, match="560 values, not the 28x21"):
        load_dataset(path, image_shape=(28, 21))


@pytest.mark.parametrize("rows", [FEATURES, FEATURES.cumsum(axis=1), FEATURES > 0, FEATURES**2])
def test_features_of_square_length_stay_vectors(tmp_path, rows):
    data = load_dataset(save(tmp_path, {"a": rows, "b": LABELS}))
    assert data.images is None
    assert np.array_equal(data.Y, rows.T)


@pytest.mark.parametrize(
    "names",
    [
        "train_x train_y test_x test_y",
        "Xtr Ytr Xte Yte",
        "Tr_DAT trls Tt_DAT ttls",
        "NewTrain_DAT trainlabels NewTest_DAT testlabels",
        "gallery galleryId probe probeId",
    ],
)
def test_training_and_test_parts_of_one_size(tmp_path, names):
    parts = ROWS[TRAIN].T, LABELS[TRAIN], ROWS[~TRAIN][::-1].T, LABELS[~TRAIN][::-1]
    data = load_dataset(save(tmp_path, dict(zip(names.split(), parts, strict=True))))
    train, test = data.split
    assert np.array_equal(data.images[train], FACES[TRAIN])
    assert np.array_equal(data.images[test], FACES[~TRAIN][::-1])
    assert np.array_equal(data.labels[test], LABELS[~TRAIN][::-1])


def test_parts_with_other_names_are_chosen_as_a_pair(tmp_path):
    path = save(tmp_path, {"A": ROWS[:12], "a": LABELS[:12], "B": ROWS[12:], "b": LABELS[12:]})
    with pytest.raises(DataError, match=r"A \(12x576\), B \(18x576\).*'A,B'"):
        load_dataset(path)
    data = load_dataset(path, variable="A,B")
    assert np.array_equal(data.images, FACES)
    assert data.split[0].tolist() == list(range(12))


@pytest.mark.parametrize(
    ("suffix", "train", "test"),
    [
        (".mat", np.flatnonzero(TRAIN) + 1, np.flatnonzero(~TRAIN) + 1),
        (".mat", np.flatnonzero(TRAIN), np.flatnonzero(~TRAIN)),
        (".mat", TRAIN, ~TRAIN),
        (".npz", np.flatnonzero(TRAIN), np.flatnonzero(~TRAIN)),
        (".npz", np.flatnonzero(TRAIN) + 1, np.flatnonzero(~TRAIN) + 1),
    ],
)
def test_indices_inside_and_beside_the_data(tmp_path, suffix, train, test):
    indices = {"trainIdx": train, "testIdx": test}
    inside = load_dataset(save(tmp_path, {"a": ROWS, "b": LABELS} | indices, suffix)).split
    for split in (inside, load_split(save(tmp_path, indices, suffix), 30)):
        assert np.array_equal(split, [np.flatnonzero(TRAIN), np.flatnonzero(~TRAIN)])


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"trainIdx": [1, 2], "testIdx": [3, 31]}, "index 31"),
        ({"trainIdx": [1, 2], "testIdx": [2, 3]}, "overlap"),
        ({"a": [1, 2], "b": [3, 4]}, "trainIdx and testIdx"),
    ],
)
def test_bad_splits(tmp_path, variables, message):
    with pytest.raises(DataError, match=message):
        load_split(save(tmp_path, variables), 30)


@pytest.mark.parametrize(
    ("variables", "flag", "choice", "expected"),
    [
        ({"X": cell([FEATURES, ROWS]), "y": LABELS}, "variable", {"variable": "X{1}"}, FEATURES),
        ({"a": FEATURES, "b": LABELS, "c": LABELS % 2}, "labels", {"labels": "b"}, FEATURES),
        (
            {"a": FEATURES[:, :30], "b": LABELS},
            "sample-axis",
            {"sample_axis": 1},
            FEATURES[:, :30].T,
        ),
        (
            {"a": np.c_[TRAIN, FEATURES, LABELS]},
            "labels",
            {"labels": "last"},
            np.c_[TRAIN, FEATURES],
        ),
        ({"faces": ROWS.T}, "per-person", {"per_person": 6, "sample_axis": 1}, FACES),
        ({"faces": STACK}, "per-person", {"per_person": 6}, FACES),
        ({"faces": FACES}, "per-person", {"per_person": 6}, FACES),
        ({"faces": cell(FACES).reshape(5, 6).T}, "per-person", {"per_person": 6}, FACES),
        ({"faces": cell(FACES)}, "per-person", {"per_person": 6}, FACES),
    ],
)
def test_two_readings_need_a_choice(tmp_path, variables, flag, choice, expected):
    path = save(tmp_path, variables)
    with pytest.raises(DataError, match=f"{flag.replace('-', '_')}=.*--{flag}"):
        load_dataset(path)
    data = load_dataset(path, **choice)
    assert np.array_equal(data.Y.T, expected.reshape(30, -1))
    assert np.array_equal(data.labels, LABELS)


def test_labels_of_the_wrong_length_are_not_replaced_by_a_guess(tmp_path):
    for samples in (ROWS, STACK, FEATURES, FEATURES.reshape(30, 16, 16)):
        with pytest.raises(DataError, match=r"no labels that fit.*b \(29\)"):
            load_dataset(save(tmp_path, {"a": samples, "b": LABELS[1:]}))


def test_labels_in_a_file_of_their_own(tmp_path):
    np.save(tmp_path / "X.npy", FACES)
    np.save(tmp_path / "y.npy", LABELS)
    np.savetxt(tmp_path / "y.txt", LABELS)
    for name in ("y.npy", "y.txt"):
        data = load_dataset(tmp_path / "X.npy", labels=tmp_path / name)
        assert np.array_equal(data.images, FACES)
        assert np.array_equal(data.labels, LABELS)


def test_version_7_3_with_a_struct_text_and_a_sparse_matrix(tmp_path):
    h5py = pytest.importorskip("h5py")
    sparse = scipy.sparse.csc_array(ROWS * 1.0)
    with h5py.File(tmp_path / "a.mat", "w", userblock_size=512) as file:
        file["s/stack"] = STACK.T
        file["sp/data"], file["sp/ir"], file["sp/jc"] = sparse.data, sparse.indices, sparse.indptr
        file["sp"].attrs["MATLAB_sparse"] = 30
        for name in NAMES:
            file[f"#refs#/{name}"] = np.array([[ord(letter)] for letter in name], np.uint16)
            file[f"#refs#/{name}"].attrs["MATLAB_class"] = np.bytes_("char")
        links = [[file[f"#refs#/{name}"].ref for name in NAMES[LABELS - 1]]]
        file["s/who"] = np.array(links, h5py.ref_dtype)
    for variable in ("s.stack", "sp"):
        data = load_dataset(tmp_path / "a.mat", variable=variable)
        assert np.array_equal(data.images, FACES)
        assert np.array_equal(data.labels, NAMES[LABELS - 1])


def test_pickles_are_refused(tmp_path):
    with pytest.raises(DataError, match=r"pickled.*astype\(str\)"):
        load_dataset(save(tmp_path, {"a": ROWS, "b": LABELS.astype(object)}, ".npz"))


def test_a_small_file_that_declares_a_huge_array_is_refused(tmp_path):
    path = save(tmp_path, {"a": scipy.sparse.csc_array((2**31 - 1, 10_000))})
    with pytest.raises(LimitError, match="GB"):
        load_dataset(path)
    header = io.BytesIO()
    fields = {"descr": "<f8", "fortran_order": False, "shape": (10**8, 10**8)}
    np.lib.format.write_array_header_1_0(header, fields)
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive:
        archive.writestr("a.npy", header.getvalue())
    with pytest.raises(LimitError, match="memory"):
        load_dataset(tmp_path / "a.npz")


def test_a_file_past_the_size_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr("facedl.io._files.MAX_FILE_BYTES", 1000)
    with pytest.raises(LimitError, match="past the limit"):
        load_dataset(save(tmp_path, LAYOUTS["rows"]))


@pytest.mark.parametrize(
    "bad", [{"size": 3}, {"sample_axis": -1}, {"pixel_order": "F"}, {"name_pattern": "a"}]
)
def test_bad_keywords_are_named(tmp_path, bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        load_dataset(save(tmp_path, LAYOUTS["rows"]), **bad)


ARRAYS = hnp.arrays(
    st.sampled_from(["u1", "i8", "f4", "f8", "?", "c16", "U2"]),
    st.lists(st.sampled_from([0, 1, 2, 3, 4, 4, 4, 16]), max_size=4).map(tuple),
)
CHOICES = {
    "variable": st.sampled_from(["a", "a{1}", "train,test"]),
    "labels": st.sampled_from(["b", "first", "last"]),
    "sample_axis": st.integers(0, 4),
    "per_person": st.integers(1, 3),
    "image_shape": st.just((2, 2)),
    "size": st.just((3, 2)),
}


@settings(max_examples=150)
@given(
    variables=st.dictionaries(
        st.sampled_from(["a", "b", "train", "test"]),
        ARRAYS | st.just([1, 1, 2, 2]) | st.lists(ARRAYS, max_size=4).map(cell),
    ),
    choices=st.just({}) | st.fixed_dictionaries({}, optional=CHOICES),
)
def test_any_variables_give_a_data_set_or_a_facedl_error(tmp_path_factory, variables, choices):
    path = save(tmp_path_factory.getbasetemp(), variables)
    try:
        data = load_dataset(path, **choices)
    except FacedlError:
        return
    assert data.Y.shape[1] == len(data.labels) > 0


@given(
    suffix=st.sampled_from([".mat", ".npz"]),
    n=st.integers(3, 20),
    d=st.integers(2, 20),
    columns=st.booleans(),
    seed=st.integers(0, 99),
)
def test_features_of_any_shape_come_back_exactly(tmp_path_factory, suffix, n, d, columns, seed):
    rng = np.random.default_rng(seed)
    rows, labels = rng.normal(size=(n, d)), rng.integers(-5, 5, n)
    variables = {"p": rows.T if columns else rows, "q": labels}
    path = save(tmp_path_factory.getbasetemp(), variables, suffix)
    data = load_dataset(path, sample_axis=int(columns) if n == d else None)
    assert np.array_equal(data.Y, rows.T)
    assert np.array_equal(data.labels, labels)


@given(suffix=st.sampled_from([".mat", ".npz"]), length=st.integers(0, 17_000))
def test_a_truncated_file_is_a_data_error(tmp_path_factory, suffix, length):
    path = save(tmp_path_factory.getbasetemp(), LAYOUTS["rows"], suffix)
    path.write_bytes(path.read_bytes()[:length])
    with pytest.raises(DataError):
        load_dataset(path)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("value", [0, 14, 200])
def test_a_damaged_byte_anywhere_does_not_crash_the_matlab_reader(tmp_path, value):
    extras = {"s": {"c": cell(["ab", np.ones(2)])}, "e": scipy.sparse.eye_array(3).tocsc()}
    path = save(tmp_path, {"a": FEATURES[:4, :3], "b": [1, 1, 2, 2]} | extras)
    content, refused = path.read_bytes(), 0
    for position in (start + byte for start in range(128, len(content), 8) for byte in (0, 1, 7)):
        path.write_bytes(content[:position] + bytes([value]) + content[position + 1 :])
        try:
            assert len(load_dataset(path)) == 4
        except FacedlError:
            refused += 1
    assert refused > 20


@pytest.mark.parametrize("options", [{"do_compression": True}, {"format": "4"}])
def test_other_matlab_versions(tmp_path, options):
    scipy.io.savemat(tmp_path / "a.mat", LAYOUTS["columns of doubles"], **options)
    assert np.array_equal(load_dataset(tmp_path / "a.mat").images, FACES)


@pytest.mark.parametrize(
    ("name", "shape", "n_classes"),
    [
        ("layouts/orl_rows.mat", (400, 32, 32), 40),
        ("layouts/orl_columns.mat", (400, 32, 32), 40),
        ("layouts/orl_56x46.mat", (400, 56, 46), 40),
        ("layouts/coil20_columns.mat", (600, 32, 32), 20),
        ("YaleB_32x32.mat", (2414, 32, 32), 38),
    ],
)
def test_real_matlab_files_are_read_by_column(real_data, name, shape, n_classes):
    data = load_dataset(real_data / name)
    assert (data.images.shape, len(set(data.labels))) == (shape, n_classes)
    content = scipy.io.loadmat(real_data / name)
    rows = content["fea"] if "fea" in content else content["inputData"]
    assert np.array_equal(flat(data.images), rows if len(rows) == len(data) else rows.T)


def test_other_real_layouts(real_data):
    layouts = real_data / "layouts"
    stack, folder = load_dataset(layouts / "orl_stack.mat"), load_dataset(real_data / "orl")
    assert np.array_equal(stack.images, folder.images)
    assert load_dataset(layouts / "usps_struct.mat").images.shape == (1100, 16, 16)
    assert load_dataset(real_data / "LFW86_32x32.npz").images.shape == (1251, 32, 32)
    with pytest.raises(DataError, match=r"X\{1\}.*X\{4\}.*--variable"):
        load_dataset(layouts / "orl_views.mat")
    train, test = load_split(layouts / "yaleb_split.mat", 2414)
    assert (len(train), sorted([*train, *test])) == (760, list(range(2414)))
    pytest.importorskip("h5py")
    assert load_dataset(layouts / "digits_v73.mat", variable="X{2}").Y.shape == (30, 4000)


@pytest.mark.parametrize(
    "part", [{"train_idx": np.flatnonzero(TRAIN)}, {"is_train": TRAIN}, {"isTest": ~TRAIN}]
)
def test_one_part_of_a_split_is_enough(tmp_path, part):
    data = load_dataset(save(tmp_path, {"X": FACES, "y": LABELS} | part, ".npz"))
    assert np.array_equal(data.split, [np.flatnonzero(TRAIN), np.flatnonzero(~TRAIN)])


@pytest.mark.parametrize("axes", [(2, 1, 0), (2, 0, 1)])
def test_per_person_tells_the_images_axis_from_the_peoples(tmp_path, axes):
    data = load_dataset(save(tmp_path, {"x": ROWS.reshape(5, 6, -1).transpose(axes)}), per_person=6)
    assert np.array_equal(data.images, FACES)
    assert np.array_equal(data.labels, LABELS)


@pytest.mark.parametrize("stray", [{"train_ids": np.arange(1, 6)}, {"train_idx": np.arange(30)}])
def test_a_lone_variable_that_is_no_split_does_no_harm(tmp_path, stray):
    data = load_dataset(save(tmp_path, {"X": FACES, "y": LABELS} | stray, ".npz"))
    assert (len(data), data.split) == (30, None)
