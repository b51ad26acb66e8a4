"""Changing who a model knows."""
