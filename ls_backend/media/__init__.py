"""From a reference in a task's data, or a path on the disk, to a `Frame`."""
