"""Serves the Polysnap plugin from Label Studio's origin and adds it to the app's pages. Needs no more packages."""

# mypy: disable-error-code="import-not-found"

from collections.abc import Callable
from pathlib import Path

from django.conf import settings
from django.http import HttpRequest, HttpResponse
from django.utils.html import escape
from polysnap_export import keep_shapes_in_exports

Handler = Callable[[HttpRequest], HttpResponse]

# Every page of the app has this tag, and an uploaded HTML task does not.
APP_SETTINGS_TAG = b'<script id="app-settings"'


def serve_plugin(get_response: Handler) -> Handler:
    keep_shapes_in_exports()
    folder = Path(__file__).with_name("polysnap_scripts")
    scripts = {f"/polysnap/{file.name}": file.read_bytes() for file in folder.glob("*.js")}
    plugin_tag = f'<script type="module" src="{escape(settings.HOSTNAME)}/polysnap/main.js"></script>'.encode()

    def middleware(request: HttpRequest) -> HttpResponse:
        if request.path_info in scripts:
            headers = {"Content-Type": "text/javascript; charset=utf-8", "Cache-Control": "no-cache"}
            headers["Polysnap-Middleware"] = "1"  # Tells `polysnap doctor` that exports are mended, too.
            return HttpResponse(scripts[request.path_info], headers=headers)
        response = get_response(request)
        if not response.streaming and response.get("Content-Type", "").startswith("text/html"):
            response.content = response.content.replace(APP_SETTINGS_TAG, plugin_tag + APP_SETTINGS_TAG, 1)
            response["Content-Length"] = len(response.content)
        return response

    return middleware
