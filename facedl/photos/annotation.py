"""A copy of a photo with its faces boxed and named."""

import itertools
from contextlib import suppress
from pathlib import Path
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from facedl.io._files import PathLike
from facedl.photos.cutouts import read_photo
from facedl.photos.identification import FileResult

_SHORTEST = 400  # a smaller image is enlarged to this longer side, to leave room for a name
_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "arial.ttf")  # Linux, macOS, Windows


def annotate(result: FileResult, folder: PathLike) -> Path:
    """Draw one of the results of `identify_files` on a copy of its photo, and return the copy.

    It is saved in `folder` as NAME.named.jpg, numbered if that exists: nothing is overwritten.
    """
    pixels, scale = read_photo(result.file)
    image = Image.fromarray(pixels)
    if (zoom := _SHORTEST / max(image.size)) > 1:
        image = image.resize((round(image.width * zoom), round(image.height * zoom)))
        scale /= zoom
    draw, font = ImageDraw.Draw(image), _font(max(14, max(image.size) // 50))
    for face in result.faces:
        left, top, width, height = (value / scale for value in face.box)
        colour = "#00803c" if face.accepted else "#c02020"
        name = " ".join(str(face.best).split()) if face.accepted else "unknown"
        draw.rectangle((left, top, left + width, top + height), None, colour, 1 + font.size // 10)
        _, _, text_width, text_height = draw.textbbox((0, 0), name, font)
        x, y = max(0, min(left, image.width - text_width - 4)), max(0, top - text_height - 4)
        draw.rectangle((x, y, x + text_width + 4, y + text_height + 4), colour)
        draw.text((x + 2, y), name, "white", font)

    Path(folder).mkdir(parents=True, exist_ok=True)
    for number in itertools.count(1):
        path = Path(folder, f"{result.file.stem}{f'-{number}' * (number > 1)}.named.jpg")
        with suppress(FileExistsError), path.open("xb") as file:
            image.save(file, "JPEG", quality=90)
            break
    return path


def _font(size: int) -> Any:
    for name in _FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, size)
    return ImageFont.load_default(size)  # it has little more than ASCII
