"""Sparse coding and dictionary learning.

Each module has a public function, which validates columns, over a routine that works on rows.
"""
