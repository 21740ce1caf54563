"""A prompt to a mask: SAM 2.1's image encoder on a crop, and a fine-tuned mask decoder."""
