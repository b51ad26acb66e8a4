"""Data sets by name: synthetic faces that need no network, and downloads of real ones."""

from facedl.datasets.synthetic import make_faces

__all__ = ["make_faces"]
