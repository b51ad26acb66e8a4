"""Train on synthetic faces, refuse a stranger, then enrol and remove them."""

import tempfile
from pathlib import Path

import numpy as np

import facedl

faces = facedl.datasets.make_faces(n_people=20, n_images=12)
is_gallery = np.arange(len(faces.labels)) % 12 < 8
newcomer = faces.labels[-1]
is_new = faces.labels == newcomer
probes = faces.images[~is_gallery & is_new]

model = facedl.fit(faces.images[is_gallery & ~is_new], faces.labels[is_gallery & ~is_new])
print(f"leave-one-out accuracy: {model.loo_accuracy:.1%}")
print("accepted as a stranger:", model.identify(probes).accepted)

model = facedl.enroll(model, faces.images[is_gallery & is_new], newcomer)
with tempfile.TemporaryDirectory() as folder:
    facedl.save(model, Path(folder) / "people.facedl")
    model = facedl.load(Path(folder) / "people.facedl")
print("accepted once enrolled:", model.identify(probes).accepted)
print("after removal:", facedl.remove(model, newcomer))
