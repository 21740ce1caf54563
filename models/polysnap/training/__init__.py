"""Training of the mask network and the recurrent decoder."""
