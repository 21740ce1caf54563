"""Training of the evidence network and the recurrent decoder."""
