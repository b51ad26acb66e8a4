"""Print the time and peak memory of large jobs on generated faces. Each runs in a new process.

python bench/scale.py
"""

import multiprocessing
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
from sets import print_header, print_row

import facedl
from facedl.datasets import make_faces


def own_memory():
    """Resident gigabytes on Linux, without mapped files, which the system can drop at will."""
    return int(Path("/proc/self/status").read_text().split("RssAnon:")[1].split()[0]) * 1024 / 1e9


def measured(function, *arguments):
    """The result, the seconds, and the most memory seen in samples 5 ms apart."""
    peaks, done = [own_memory()], threading.Event()

    def watch():
        while not done.wait(0.005):
            peaks.append(own_memory())

    threading.Thread(target=watch, daemon=True).start()
    start = time.perf_counter()
    result = function(*arguments)
    done.set()
    return result, f"{time.perf_counter() - start:.1f}", f"{max(peaks):.1f}"


def fit(method, n_people, n_images):
    faces = make_faces(n_people, n_images + 1).images.reshape(n_people, -1, 32, 32)
    function, labels = facedl.METHODS[method].fit, np.repeat(np.arange(n_people), n_images)
    function(faces[0], [0] * len(faces[0]))  # loads the compiled kernels
    model, *cost = measured(function, np.vstack(faces[:, 1:]), labels)
    accuracy = np.mean(model.predict(faces[:1000, 0]) == np.arange(n_people)[:1000])
    work = f"`{function.__name__}`, {n_people:,} people × {n_images}"
    return work, *cost, f"{100 * accuracy:.1f}"


def predict(method, n_probes):
    data = make_faces(38, 30)
    trains = np.arange(len(data)) % 30 < 20
    model = facedl.METHODS[method].fit(data.images[trains], data.labels[trains])
    picked = np.resize(np.flatnonzero(~trains), n_probes)
    with tempfile.TemporaryDirectory() as folder:
        np.save(path := Path(folder) / "probes.npy", data.images[picked])
        labels, *cost = measured(model.predict, np.load(path, mmap_mode="r"))
    work = f"`predict`, {facedl.METHODS[method].title}, {n_probes:,} mapped probes"
    return work, *cost, f"{100 * np.mean(labels == data.labels[picked]):.1f}"


JOBS = [
    (fit, "recommended", 1000, 5),
    (fit, "recommended", 10_000, 5),
    (fit, "drla", 100, 50),
    (fit, "drla", 100, 500),
    (predict, "drla", 100_000),
    (predict, "drla", 1_000_000),
]

if __name__ == "__main__":
    print_header("Work", "Seconds", "Peak, GB", "Accuracy, %")
    for job, *arguments in JOBS:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            print_row(*pool.apply(job, arguments))
