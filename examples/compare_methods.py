"""Put a method of your own, and a scikit-learn classifier, in a table beside the papers'."""

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

import facedl


class NearestNeighbour:
    """Anything that is built from (images, labels) and has `predict` can be a row."""

    def __init__(self, images, labels):
        self.rows, self.labels = self.unit_rows(images), labels

    def predict(self, images):
        return self.labels[(self.unit_rows(images) @ self.rows.T).argmax(axis=1)]

    @staticmethod
    def unit_rows(images):
        rows = images.reshape(len(images), -1).astype(float)
        return rows / np.linalg.norm(rows, axis=1, keepdims=True)


methods = {
    "DRLA": "drla",
    "DRLA, 40 atoms": ("drla", {"n_atoms": 40}),
    "LDA": LinearDiscriminantAnalysis(solver="lsqr", shrinkage=0.1),
    "Nearest neighbour": NearestNeighbour,
}
faces = facedl.datasets.make_faces(n_people=20, n_images=14, size=(20, 20))
print(facedl.evaluate(faces, methods, n_train=6, runs=3))
