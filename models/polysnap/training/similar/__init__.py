"""Fits what `polysnap.similar` ships: its detector, and the weights of a candidate's cues."""
