"""The learned provider: a frozen encoder, evidence of the object, and a recurrent decoder that chooses vertices."""
