"""The script that runs in Label Studio's editor, and the ways to have Label Studio serve it."""

from ls_backend.plugin.delivery import write_plugin

__all__ = ["write_plugin"]
