"""Print the accuracy of `facedl train` and `facedl identify` on lfw86_photos in FACEDL_DATA.

python bench/photos.py
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from sets import DATA, print_header, print_row

from facedl.evaluation.splits import draw_split
from facedl.io.folders import list_images


def command(*arguments):
    detector = {"FACEDL_DETECTOR": str(DATA / "face_detection_yunet_2023mar.onnx")}
    line = [sys.executable, "-m", "facedl", *arguments, "--json"]
    return json.loads(subprocess.check_output(line, env=os.environ | detector))


def outcomes(files, labels, seed):
    """The largest face of each photo counts; a photo with none is an error."""
    train, test = draw_split(labels, 8, 5, seed)
    with tempfile.TemporaryDirectory() as name:
        photos, model = Path(name, "photos"), Path(name, "people.facedl")
        for index in train:
            (photos / labels[index]).mkdir(parents=True, exist_ok=True)
            shutil.copy(files[index], photos / labels[index])
        command("train", photos, "-o", model)
        found = command("identify", model, *(files[index] for index in test))
    largest = {Path(face["file"]): face for face in reversed(found)}.values()
    right = np.array([face["best"] == Path(face["file"]).parent.name for face in largest])
    accepted = np.array([face["accepted"] for face in largest])
    return np.sum([right, right & accepted, ~right & accepted], axis=1) / len(test)


if __name__ == "__main__":
    files, labels, _ = list_images(DATA / "lfw86_photos")
    runs = 100 * np.array([outcomes(files, labels, seed) for seed in range(10)])
    print_header("Outcome", "%")
    titles = "`best` is right", "Right and accepted", "Wrong and accepted"
    for title, shares in zip(titles, runs.T, strict=True):
        print_row(title, f"{shares.mean():.1f} ± {shares.std(ddof=1):.1f}")
