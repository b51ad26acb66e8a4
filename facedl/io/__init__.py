"""Files: images, data sets, photos and models."""
