"""The fitted model, and the coders and scorers that it is made of."""
