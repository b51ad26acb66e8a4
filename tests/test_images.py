import io
import struct
import warnings

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps

from facedl import FacedlError
from facedl.datasets import make_faces
from facedl.errors import DataError, LimitError
from facedl.io.images import read_image, resize

FACE = make_faces(1, 1, size=(48, 40)).images[0]
PICTURE = Image.fromarray(FACE)


def encoded(image, kind, **options):
    file = io.BytesIO()
    image.save(file, kind, **options)
    return file.getvalue()


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(float) - b).mean()


@pytest.mark.parametrize(
    ("kind", "mode"),
    [
        *(("PNG", mode) for mode in ("L", "LA", "P", "RGB", "RGBA")),
        *(("JPEG", mode) for mode in ("L", "RGB", "CMYK")),
        *((kind, "RGB") for kind in ("PPM", "BMP", "GIF", "TIFF", "WEBP", "JPEG2000")),
        ("TIFF", "CMYK"),
    ],
)
def test_every_format_and_mode_reads_without_an_extension(tmp_path, kind, mode):
    (tmp_path / "face").write_bytes(
        encoded(PICTURE.convert(mode), kind, quality=95)
        if kind == "JPEG"
        else encoded(PICTURE.convert(mode), kind)
    )
    assert difference(read_image(tmp_path / "face"), FACE) < 3
    assert difference(read_image(tmp_path / "face", color=True), np.dstack([FACE] * 3)) < 3


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "TIFF", "WEBP"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied_once(tmp_path, kind, orientation):
    tagged = PICTURE.copy()
    tagged.getexif()[0x0112] = orientation
    (tmp_path / "face").write_bytes(encoded(PICTURE, kind, exif=tagged.getexif()))
    assert difference(read_image(tmp_path / "face"), np.array(ImageOps.exif_transpose(tagged))) < 4


def test_heic_is_upright_and_registers_nothing_with_pillow(tmp_path):
    heif = pytest.importorskip("pillow_heif")
    exif = Image.Exif()
    exif[0x0112] = 6
    sideways = PICTURE.convert("RGB").transpose(Image.Transpose.ROTATE_90)
    heif.from_pillow(sideways).save(tmp_path / "a.HEIC", quality=95, exif=exif.tobytes())
    assert difference(read_image(tmp_path / "a.HEIC"), FACE) < 4
    assert "HEIF" not in Image.OPEN


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "PPM"])
def test_sixteen_bits_keep_their_depth(tmp_path, kind):
    deep = FACE.astype(np.uint16) * 16  # as a 12-bit camera writes it
    (tmp_path / "face").write_bytes(encoded(Image.fromarray(deep), kind))
    grey = read_image(tmp_path / "face")
    assert grey.dtype == np.uint16
    assert np.array_equal(grey, deep)
    assert (
        difference(read_image(tmp_path / "face", color=True)[..., 1], FACE / FACE.max() * 255) < 1
    )


def test_transparent_parts_are_white_whatever_they_hide(tmp_path):
    alpha = np.full_like(FACE, 255)
    alpha[:10] = 0
    Image.fromarray(np.dstack([FACE, alpha])).save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png"), np.where(alpha, FACE, 255))


def jpeg_claiming(height, width):
    """A small JPEG whose header gives another size; the decoder fills the rest with grey."""
    content = bytearray(encoded(PICTURE, "JPEG"))
    struct.pack_into(">HH", content, content.index(b"\xff\xc0") + 5, height, width)
    return content


def test_a_200_megapixel_photo_is_read_small_and_without_a_warning(tmp_path):
    (tmp_path / "a.jpg").write_bytes(jpeg_claiming(12_240, 16_320))
    with warnings.catch_warnings(action="error"):
        assert read_image(tmp_path / "a.jpg", color=True, max_side=400).shape == (300, 400, 3)


def test_the_pixel_limit_is_the_stated_one(tmp_path):
    (tmp_path / "a.jpg").write_bytes(jpeg_claiming(10_000, 25_001))
    with pytest.raises(LimitError, match="250 million"):
        read_image(tmp_path / "a.jpg")
    (tmp_path / "a.jpg").write_bytes(jpeg_claiming(10_000, 25_000))
    assert read_image(tmp_path / "a.jpg", max_side=100).shape == (40, 100)


def test_pillows_own_limit_for_a_format_is_a_limit_error(tmp_path):
    content = bytearray(encoded(PICTURE.convert("RGB"), "TIFF", compression="tiff_lzw"))
    for tag, side in ((256, 40), (257, 48)):
        old, new = (struct.pack("<HHIH", tag, 3, 1, value) for value in (side, 14_000))
        content = content.replace(old, new)
    (tmp_path / "a.tif").write_bytes(content)
    with pytest.raises(LimitError, match="pixel limit"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("content", [b"", b"text", encoded(PICTURE, "PNG")[:300], None])
def test_a_missing_or_damaged_image_is_named(tmp_path, content):
    if content is not None:
        (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(DataError, match=r"bad\.png"):
        read_image(tmp_path / "bad.png")


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i8", "f4", "f8"])
def test_resizing_keeps_the_type_and_the_picture(dtype):
    small = resize(FACE.astype(dtype), (24, 20))
    assert small.dtype == dtype
    assert difference(small, FACE.reshape(24, 2, 20, 2).mean(axis=(1, 3))) < 3


@pytest.mark.filterwarnings("ignore")
@given(
    kind=st.sampled_from(["JPEG", "PNG", "PPM", "BMP", "GIF", "TIFF", "WEBP"]),
    changes=st.dictionaries(st.integers(0, 200), st.integers(0, 255), max_size=3),
    length=st.none() | st.integers(0, 600),
)
def test_damaged_bytes_give_an_image_or_a_facedl_error(tmp_path_factory, kind, changes, length):
    content = bytearray(encoded(PICTURE, kind))
    for position, value in changes.items():
        content[position] = value
    path = tmp_path_factory.getbasetemp() / "damaged"
    path.write_bytes(content[:length])
    try:
        image = read_image(path, max_side=64)
    except FacedlError:
        assert changes or length is not None
    else:
        assert image.ndim == 2
