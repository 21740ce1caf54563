"""A mask to a polygon: the recurrent decoder, the repair after a drag, and the provider that serves them."""
