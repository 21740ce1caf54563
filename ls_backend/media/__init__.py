"""From a reference in a task's data to a `Frame`: `addresses`, `download`, `pictures`, and the caches in `frames`."""
