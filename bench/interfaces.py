"""Print the time of each interface, small and large, and the main paths' use of the processor.

    python bench/interfaces.py functions|commands|rates

`commands` needs lfw86_photos and the detector in FACEDL_DATA. The others generate their faces.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image
from sets import DATA, print_header, print_row
from threadpoolctl import threadpool_limits

import facedl
from facedl import sklearn as estimators
from facedl.datasets import make_faces


def seconds(call, repeat=3):
    return min(timeit.repeat(call, number=1, repeat=repeat))


def rounded(value):
    return f"{float(f'{value:.2g}'):g}"


def calls_on(n_people, folder):
    """Each call by its title, on a gallery of eight images a person."""
    data = make_faces(n_people + 1, 8)
    images, labels, newcomer = data.images[8:], data.labels[8:], data.images[:8]
    probes, path = make_faces(125, 8, seed=1).images, Path(folder) / f"{n_people}.facedl"
    model, drla = facedl.fit(images, labels), facedl.fit_drla(images, labels)
    calls = {f"`{m.function}`": partial(m.fit, images, labels) for m in facedl.METHODS.values()}
    return calls | {
        "`RecommendedClassifier.fit`": lambda: estimators.RecommendedClassifier().fit(
            images, labels
        ),
        "`DRLAClassifier.fit`": lambda: estimators.DRLAClassifier().fit(images, labels),
        "`predict`, 1,000 probes": lambda: model.predict(probes),
        "`predict`, 1,000 probes, DRLA": lambda: drla.predict(probes),
        "`identify`, 1,000 probes": lambda: model.identify(probes),
        "`identify`, one probe": lambda: model.identify(probes[0]),
        "`enroll`, 8 images": lambda: facedl.enroll(model, newcomer, 0),
        "`remove`": lambda: facedl.remove(model, 1),
        "`save`": lambda: facedl.save(model, path),
        "`load`": lambda: facedl.load(path),
    }


def functions():
    sizes = 10, 100, 300
    print_header("Milliseconds", *(f"{n} people" for n in sizes))
    with tempfile.TemporaryDirectory() as folder:
        columns = [calls_on(n, folder) for n in sizes]
        for title in columns[0]:
            print_row(title, *(rounded(1e3 * seconds(calls[title])) for calls in columns))
        files = (Path(folder) / f"{n}.facedl" for n in sizes)
        print_row("The file, in MB", *(rounded(file.stat().st_size / 1e6) for file in files))


def commands():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for person in sorted((DATA / "lfw86_photos").iterdir()):
            (folder / "photos" / person.name).mkdir(parents=True)
            for photo in sorted(person.iterdir())[:8]:
                shutil.copy(photo, folder / "photos" / person.name)
        Image.open(photo).save(folder / "one.jpg")
        Image.open(photo).resize((4000, 3000)).save(folder / "large.jpg")
        faces = make_faces(300, 8)
        np.savez(folder / "800.npz", images=faces.images[:800], labels=faces.labels[:800])
        np.savez(folder / "2400.npz", images=faces.images, labels=faces.labels)
        Image.fromarray(faces.images[0]).save(folder / "crop.png")
        environment = os.environ | {
            "FACEDL_DETECTOR": str(DATA / "face_detection_yunet_2023mar.onnx"),
            "NUMBA_CACHE_DIR": str(folder / "numba"),
        }

        def run(*arguments, repeat=5):
            options = {"cwd": folder, "env": environment, "check": True, "capture_output": True}
            call = partial(subprocess.run, [sys.executable, *arguments], **options)
            return rounded(seconds(call, repeat))

        def row(command, remark="", repeat=5):
            time = run("-m", "facedl", *command.split(), repeat=repeat)
            print_row(f"`{command}`{remark}", time)

        print_header("Command", "Seconds")
        row("demo", ", compiling every kernel", repeat=1)
        row("demo", repeat=2)
        row("--help")
        baseline = "import numba, scipy.linalg"
        print_row(f'For comparison, `python -c "{baseline}"`', run("-c", baseline))
        for name, method in ("800", ""), ("2400", ""), ("800", " --method drla"):
            row(f"train {name}.npz -o m{method}", repeat=2)
            row("identify m crop.png", ", with that model")
        row("train photos -o m", ", 688 photos of 250×250", repeat=2)
        row("identify m photos", repeat=2)
        row("identify m one.jpg")
        row("identify m large.jpg", ", 12 megapixels")
        row("enroll m Ann one.jpg", repeat=1)
        row("remove m Ann", repeat=1)
        row("info m")


def rates():
    """Multiply-adds are counted for the algorithm as facedl runs it, without lesser terms."""
    data, rng = make_faces(38, 50), np.random.default_rng(0)
    trains = np.arange(len(data)) % 50 < 20
    images, labels = data.images[trains], data.labels[trains]
    D, Y = (data.Y[:, mask] / np.linalg.norm(data.Y[:, mask], axis=0) for mask in (trains, ~trains))
    (d, K), n, s = D.shape, Y.shape[1], 30
    coding = K * K * d / 2 + n * d * K
    encoder = estimators.PatchDictionary().fit(images)
    an_image = 25 * (25 + 160) * (24**2 + 48**2) + 52 * 320**2 + 25 * 25 * 3 * 24**2
    a_sweep = (
        3 + 3 / 2 + 2 / 2 + 3 / 3
    ) * K**3  # 3 solves, 3 Grams, 2 triangles, 3 inverse factors
    paths = {  # the call, its multiply-adds, and their type
        "OMP, sparsity 30": (lambda: facedl.omp(D, Y, s), coding + n * K * s * s / 2, np.float64),
        "DRLA fit": (
            lambda: facedl.fit_drla(images, labels, n_nonzero=s),
            20 * a_sweep,
            np.float64,
        ),
        "Patch encoding": (lambda: encoder.transform(images), K * an_image, np.float32),
        "`facedl.fit`": (
            lambda: facedl.fit(images, labels),
            K * an_image + K * K * 52 * 320 / 2 + 13 * K**3 / 2,
            np.float32,
        ),
    }
    print_header("One thread", "GFLOP/s", "Matrix product, GFLOP/s", "Share, %")
    with threadpool_limits(1):
        for title, (call, count, dtype) in paths.items():
            square = rng.random((2000, 2000), dtype)
            peak = 2 * 2000**3 / seconds(partial(np.matmul, square, square)) / 1e9
            rate = 2 * count / seconds(call, 5) / 1e9
            print_row(title, f"{rate:.0f}", f"{peak:.0f}", f"{100 * rate / peak:.0f}")


if __name__ == "__main__":
    tables = {table.__name__: table for table in (functions, commands, rates)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("table", choices=tables)
    tables[parser.parse_args().table]()
