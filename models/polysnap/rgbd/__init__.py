"""Segmentation from colour and depth, with no neural network."""
