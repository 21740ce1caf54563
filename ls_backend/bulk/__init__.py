"""What the commands that work through many pictures share: the workers, their runner, progress and resuming."""
