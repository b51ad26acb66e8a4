"""Data sets by name: synthetic faces that need no network, and downloads of real ones."""

from facedl.datasets.downloads import fetch, fetch_lfw, fetch_orl
from facedl.datasets.synthetic import make_faces

__all__ = ["fetch", "fetch_lfw", "fetch_orl", "make_faces"]
