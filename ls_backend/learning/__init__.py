"""Reads what people outlined, from projects, exports and data sets. `worker` fine-tunes on a project's."""
