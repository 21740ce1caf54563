"""`polysnap import-rgbd`: folders of photos and depth files to tasks."""
