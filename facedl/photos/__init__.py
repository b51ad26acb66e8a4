"""From image files to a model, and from a model and image files to names."""
