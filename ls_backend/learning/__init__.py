"""Learning from a project: `outlines` and `images` read it, `job` runs `worker` on it, and `store` keeps the models."""
