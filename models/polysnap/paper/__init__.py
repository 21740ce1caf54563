"""Polygon-RNN as published in 2017."""
