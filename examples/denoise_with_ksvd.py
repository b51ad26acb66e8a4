"""Learn a dictionary from noisy patches by K-SVD, and clean them by OMP."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import facedl

images = facedl.datasets.make_faces(n_people=10, n_images=4).images
clean = sliding_window_view(images, (8, 8), axis=(1, 2))[:, ::2, ::2].reshape(-1, 64).T
sigma = 15
noisy = clean + np.random.default_rng(0).normal(0, sigma, clean.shape)

dictionary, _ = facedl.ksvd(noisy, n_atoms=128, n_nonzero=4)
codes = facedl.omp(dictionary, noisy, tol=1.1 * sigma * 8)  # a little over the noise's norm
for name, patches in [("noisy", noisy), ("cleaned", dictionary @ codes)]:
    print(f"{name}: error of {np.sqrt(np.mean((patches - clean) ** 2)):.1f} grey levels")
