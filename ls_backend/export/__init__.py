"""`polysnap export`: submitted polygons and masks to a training set."""
