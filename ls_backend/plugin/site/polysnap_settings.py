"""Label Studio's own settings, plus the middleware that serves the Polysnap plugin."""

# mypy: disable-error-code="import-not-found, name-defined"
# ruff: noqa: F403, F405

# Label Studio's settings read django.conf.settings while they load, so the base values must be here first.
from core.settings.base import *
from core.settings.label_studio import *

# First, so that a request for a script skips sessions and the database.
MIDDLEWARE.insert(0, "polysnap_middleware.serve_plugin")
