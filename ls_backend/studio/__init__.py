"""Calls to Label Studio: projects, backends and tags, and `connect` and `doctor`, which use them."""
