"""What a provider is, and how one is built from its name."""
