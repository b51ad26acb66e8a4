"""Comparing methods on repeated splits, and the experiments of the two papers."""
