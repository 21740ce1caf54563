"""Who may call the backend."""

import hmac
import ipaddress
from base64 import b64encode

from flask import request
from werkzeug.exceptions import Forbidden, Unauthorized

LOCAL_ENDINGS = (".localhost", ".internal", ".local", ".home.arpa")
"""No public DNS holds such names, nor those with no dot."""


def require_login(basic_auth: tuple[str, str] | None) -> None:
    if basic_auth:
        scheme, _, sent = request.headers.get("Authorization", "").partition(" ")
        # Label Studio encodes the login as Latin-1, and most other clients as UTF-8.
        spellings = (b64encode(":".join(basic_auth).encode(encoding)) for encoding in ("latin-1", "utf-8"))
        if scheme.lower() != "basic" or not any(hmac.compare_digest(sent.strip().encode(), each) for each in spellings):
            raise Unauthorized("Send the login that BASIC_AUTH_USER and BASIC_AUTH_PASS set.")


def refuse_web_pages() -> None:
    """Any page can make its reader's browser post to loopback. The editor does not: it goes through Label Studio."""
    if "Origin" in request.headers:
        raise Forbidden("Web pages may not call the backend. Label Studio calls it for them.")


def require_local_name() -> None:
    """A site can point its own name at loopback, and then read the replies as its own."""
    host = request.headers.get("Host", "").lower()
    name = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0].removesuffix(".")
    try:
        ipaddress.ip_address(name)
    except ValueError:
        if "." in name and not name.endswith(LOCAL_ENDINGS):
            advice = "Set BASIC_AUTH_USER and BASIC_AUTH_PASS, or pass --no-auth."
            raise Forbidden(f"With no login, the backend does not answer to the name {name[:80]!r}. {advice}") from None
