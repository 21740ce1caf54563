"""`polysnap connect` and `polysnap doctor`."""
