"""Patch encoding beside vectorised numpy, on one thread."""

import numpy as np
import pytest
from peers_patches import encoders
from threadpoolctl import threadpool_limits

from facedl.datasets import make_faces


@pytest.fixture(scope="module")
def calls():
    return encoders(make_faces(16, 16).images)


@pytest.mark.parametrize("name", ["facedl", "numpy"], ids=["ours", "numpy"])
def test_patch_encoding(benchmark, calls, name):
    benchmark.group = "Patch encoding, 256 images"
    with threadpool_limits(1):
        expected = calls["facedl"]()
        assert np.abs(benchmark(calls[name]).astype(int) - expected).max() <= 1
