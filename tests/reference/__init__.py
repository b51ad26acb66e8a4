"""Oracles: slow, obvious numpy that imports nothing of facedl. Samples are columns."""
