"""Rings, outlines, fitted sides and crops, in `(x, y)` pixels."""
