import hashlib
import http.server
import pickle
import shutil
import sys
import threading
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

import facedl
from facedl.errors import DataError, InputError, MissingExtraError
from facedl.photos import cutouts, detect
from facedl.photos.cutouts import PhotoReader
from facedl.photos.detect import Detector, DetectorError, Framing
from facedl.photos.kinds import Judge


@pytest.fixture(scope="module")
def people(real_data):
    """Each person's photos, with the detector at hand."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FACEDL_DETECTOR", str(real_data / "face_detection_yunet_2023mar.onnx"))
        yield [sorted(f.iterdir()) for f in sorted((real_data / "lfw86_photos").iterdir())]


@pytest.fixture(scope="module")
def read(people):
    return PhotoReader(Framing())


def album(folder, people, n=6):
    for files in people:
        (folder / files[0].parent.name).mkdir(parents=True)
        for file in files[:n]:
            shutil.copy(file, folder / file.parent.name)
    return folder


@pytest.fixture(scope="module")
def model(people, tmp_path_factory):
    return facedl.train(album(tmp_path_factory.mktemp("album"), people[:8], 8)).model


def beside(subject, bystander, path):
    """A photo whose largest and most central face is the bystander's; the subject is left."""
    canvas = Image.new("RGB", (800, 330), "grey")
    canvas.paste(Image.open(subject), (0, 40))
    canvas.paste(Image.open(bystander).resize((330, 330)), (260, 0))
    canvas.save(path)
    return path


@pytest.fixture(scope="module")
def clear(model, people):
    """A clear photo that the model has not seen, of someone whom it knows."""
    results = facedl.identify_files(model, [files[9] for files in people[:8]])
    return max(results, key=lambda result: result.faces[0].score).file


@pytest.mark.parametrize(
    "change",
    [
        lambda image: image.rotate(30, Image.Resampling.BICUBIC),
        lambda image: image.rotate(-90),
        lambda image: image.resize((90, 90)),
        lambda image: image.resize((2000, 2000), box=(50, 45, 200, 195)),
        lambda image: image.convert("L"),
    ],
    ids=["tilted", "sideways", "thumbnail", "close-up", "grey"],
)
def test_alignment_undoes_tilt_and_scale(people, read, change, tmp_path):
    likeness = []
    for files in people[:5]:
        change(Image.open(files[0])).save(tmp_path / "a.jpg")
        pair = [read(file)[0].pixels.ravel() for file in (files[0], tmp_path / "a.jpg")]
        likeness.append(np.corrcoef(pair)[0, 1])
    assert np.median(likeness) > 0.85


@pytest.mark.parametrize("most_detail", [4608, 2500])
def test_a_phone_photo_gives_every_face_in_upright_pixels(
    people, read, tmp_path, monkeypatch, most_detail
):
    monkeypatch.setattr(cutouts, "_MOST_DETAIL", most_detail)
    canvas = Image.new("RGB", (3000, 4000), "grey")
    canvas.paste(Image.open(people[4][0]).resize((2500, 2500)), (0, 0))
    canvas.paste(Image.open(people[1][0]).resize((150, 150)), (2000, 3500))
    exif = Image.Exif()
    exif[0x0112] = 6
    canvas.transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.jpg", exif=exif)
    large, small = read(tmp_path / "a.jpg")
    np.testing.assert_allclose(large.box, np.multiply(read(people[4][0])[0].box, 10), atol=120)
    np.testing.assert_allclose(small.box[:2], (2045, 3535), atol=20)


def test_the_detector_prints_nothing_and_travels(people, capfd):
    image = cutouts.read_photo(people[0][0])[0]
    detector = Detector()
    twin = pickle.loads(pickle.dumps(detector))
    np.testing.assert_array_equal(twin.find(image)[0].box, detector.find(image)[0].box)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("shape", [(1, 1), (2, 900), (300, 300)])
def test_noise_has_no_face(read, shape):
    assert read(np.random.default_rng(0).integers(0, 256, shape, np.uint8)) == []


def test_photos_and_crops_are_told_apart(people, real_data):
    lfw, orl = [files[0] for files in people], sorted((real_data / "orl").glob("*/1.pgm"))

    def resized(files, size):
        return [np.array(Image.open(file).convert("L").resize(size)) for file in files]

    assert Judge().majority(lfw) == Judge().majority(resized(lfw, (100, 100))) == "photos"
    assert Judge().majority(orl) == Judge().majority(resized(orl, (276, 336))) == "crops"
    with pytest.raises(DataError, match="no face was found"):
        Judge().majority([np.zeros((300, 300), np.uint8)])


def test_without_opencv_crops_train_and_photos_are_refused(
    people, real_data, tmp_path, monkeypatch
):
    monkeypatch.setitem(sys.modules, "cv2", None)
    orl = [sorted((real_data / "orl" / name).iterdir()) for name in ("s1", "s2")]
    report = facedl.train(album(tmp_path / "crops", orl), "crc")
    assert report.model.metadata["input"] == "crops"
    assert "by their size" in report.warnings[0]
    assert "'photos' extra" in facedl.identify_files(report.model, people[0][0])[0].error
    with pytest.raises(MissingExtraError, match=r"'photos' extra.*--kind crops"):
        facedl.train(album(tmp_path / "photos", people[:2]))


def test_training_takes_the_folders_person_and_accounts_for_the_rest(people, tmp_path):
    album(tmp_path, people[:6], 8)
    folders = [tmp_path / files[0].parent.name for files in people[:6]]
    group = [beside(people[i][9], people[20 + i][0], folders[i] / "group.jpg") for i in range(4)]
    stray = shutil.copy(people[4][10], folders[0] / "stray.jpg")
    (tmp_path / "Nobody").mkdir()
    Image.new("RGB", (300, 200), "green").save(lawn := tmp_path / "Nobody" / "lawn.jpg")
    (broken := folders[1] / "broken.jpg").write_bytes(people[1][0].read_bytes()[:3000])

    report = facedl.train(tmp_path)
    assert report.model.metadata["input"] == "photos"
    assert all(dict(report.crowded)[file][0] < 125 for file in group)
    assert (stray, folders[0].name, folders[4].name) in report.suspects
    assert report.skipped == [(lawn, "no face found")]
    assert [file for file, _ in report.unreadable] == [broken]
    assert report.warnings == ["Nobody has no usable image, and is not in the model"]


def test_every_face_is_named_and_a_stranger_is_not(model, people, clear, tmp_path):
    pair = beside(clear, people[40][0], tmp_path / "pair.jpg")
    (result,) = facedl.identify_files(model, pair)
    stranger, known = result.faces
    assert (known.best, known.accepted, stranger.accepted) == (
        clear.parent.name,
        True,
        False,
    )

    copies = [facedl.annotate(result, tmp_path) for _ in range(2)]
    assert [copy.name for copy in copies] == ["pair.named.jpg", "pair-2.named.jpg"]
    drawn = np.array(Image.open(copies[0]), int)
    for face, channel in ((stranger, 0), (known, 1)):
        left, top, _, height = face.box
        assert drawn[top + height // 2, left : left + 2].sum(axis=0).argmax() == channel


def test_enrolment_goes_by_who_the_model_knows(model, people, clear, tmp_path):
    name = clear.parent.name
    more = beside(clear, people[40][0], tmp_path / "more.jpg")
    new = beside(people[40][0], clear, tmp_path / "new.jpg")
    for label, file in ((name, more), ("New", new)):
        report = facedl.enroll_files(model, label, file)
        assert report.crowded[0][1][0] < 125
        assert report.model.metadata == model.metadata


def test_a_tight_crop_given_to_a_photo_model_is_aligned(model, clear, tmp_path):
    Image.open(clear).crop((70, 55, 180, 195)).save(tmp_path / "crop.png")
    (face,) = facedl.identify_files(model, tmp_path / "crop.png")[0].faces
    assert face.best == clear.parent.name


def test_a_photo_never_passes_for_a_crop(people, real_data, tmp_path):
    album(tmp_path, [sorted((real_data / "orl" / name).iterdir()) for name in ("s1", "s2")])
    photo = shutil.copy(people[0][0], tmp_path / "s1")
    report = facedl.train(tmp_path, "crc")
    assert len(report.used) == 12
    assert "is a whole photo" in report.unreadable[0][1]
    assert "is a whole photo" in facedl.identify_files(report.model, photo)[0].error
    assert len(facedl.identify_files(report.model, photo, kind="crops")[0].faces) == 1
    with pytest.raises(DataError, match="is a whole photo"):
        facedl.enroll_files(report.model, "Ann", photo)


def test_photos_in_an_array_file_are_not_taken_for_crops(people, tmp_path):
    images = [np.array(Image.open(file)) for files in people[:2] for file in files[:2]]
    np.savez(tmp_path / "a.npz", images=images, labels=[0, 0, 1, 1])
    assert facedl.train(tmp_path / "a.npz", "crc").model.metadata["input"] == "photos"


def test_a_spoilt_framing_is_refused(model, people):
    with pytest.raises(InputError, match="eye_distance"):
        facedl.identify_files(replace(model, metadata={"input": "photos"}), people[0][0])


def test_a_wrong_detector_file_is_named(tmp_path, monkeypatch):
    monkeypatch.setenv("FACEDL_DETECTOR", str(tmp_path / "net.onnx"))
    with pytest.raises(DetectorError, match="not a file"):
        Detector()
    for content in (b"", b"<html>"):
        (tmp_path / "net.onnx").write_bytes(content)
        with pytest.raises(DetectorError, match="is not YuNet"):
            Detector()


def test_the_detector_is_downloaded_once_and_checked(tmp_path, monkeypatch):
    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"weights")

    monkeypatch.delenv("FACEDL_DETECTOR", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(detect, "cache_folder", lambda: tmp_path)
    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setattr(detect, "_URL", f"http://127.0.0.1:{server.server_port}/net.onnx")
        with pytest.raises(DetectorError, match="not been downloaded"):
            detect.detector_file(may_download=False)
        with pytest.raises(DetectorError, match="wrong checksum"):
            detect.detector_file()
        monkeypatch.setattr(detect, "_SHA256", hashlib.sha256(b"weights").hexdigest())
        assert detect.detector_file().read_bytes() == b"weights"
        server.shutdown()
    assert detect.detector_file(may_download=False).read_bytes() == b"weights"
