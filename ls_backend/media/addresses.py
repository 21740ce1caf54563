"""Which URL a task's reference stands for, and which URLs may be asked for at all.

Anyone who can import a task chooses these references, so none of them is trusted.
"""

import base64
import ipaddress
import re
import socket
from contextlib import suppress
from urllib.parse import quote, unquote, urlsplit

from ls_backend.settings import URL_ADVICE
from polysnap import PolysnapError

STORAGE_SCHEMES = ("s3://", "gs://", "azure-blob://")
DEFAULT_PORTS = {"http": 80, "https": 443}
_MEDIA_PATH = re.compile(
    r"/data/upload/.+|/data/local-files/?|/storage-data/uploaded/?|/static/.+"
    r"|/(tasks|projects)/\d+/(presign|resolve)/?"
)
# Under a path prefix, Label Studio writes that prefix into the tasks that it makes of uploads.
_PATH_PREFIX = re.compile(r"(/[^/?#]+)*?(?=/(data/upload|data/local-files|storage-data|static|tasks|projects)[/?])")
# Label Studio writes these with its public address. Their paths tell them from other servers' links.
_OWN_LINK = re.compile(r"https?://[^?#]+?(?=/(data/local-files/?\?d=|storage-data/uploaded/?\?filepath=))")
_NAT64 = ipaddress.ip_network("64:ff9b::/96")


def url_for(reference: str, task_id: int | None, studio_url: str, studio_host: str = "") -> str:
    """`studio_host` is Label Studio as browsers see it. Links that start with it are fetched from `studio_url`."""
    if studio_host and reference.startswith(studio_host + "/") and _PATH_PREFIX.match(reference[len(studio_host) :]):
        reference = reference[len(studio_host) :]
    elif studio_url and (link := _OWN_LINK.match(reference)):
        reference = reference[link.end() :]
    if reference.lower().startswith(("http://", "https://")):
        return reference
    if reference.startswith(STORAGE_SCHEMES):
        path = f"/tasks/{task_id}/presign/?fileuri={quote(base64.urlsafe_b64encode(reference.encode()))}"
    elif reference.startswith("upload/"):  # As Label Studio writes it when its uploads are kept in a bucket.
        path = f"/storage-data/uploaded/?filepath={quote(reference)}"
    elif start := _PATH_PREFIX.match(reference):
        path = reference[start.end() :]
    else:
        raise PolysnapError("It is not an upload, a local-files link, a storage URI, a data URI or an http(s) URL.")
    if not studio_url:
        raise PolysnapError(f"It is kept by Label Studio. {URL_ADVICE}")
    return studio_url + path


def is_label_studio_media(url: str, studio_url: str) -> bool:
    """Whether the token goes with this URL. Label Studio's other endpoints are refused."""
    if not studio_url or origin_of(url) != origin_of(studio_url):
        return False
    prefix, path = unquote(urlsplit(studio_url).path), unquote(urlsplit(url).path)
    # A proxy in front may decode once more, or take a backslash or a semicolon for a separator.
    climbs = ".." in re.split(r"[/\\;]", unquote(path))
    if not climbs and not path.startswith(prefix + "/"):
        return False
    if climbs or not _MEDIA_PATH.fullmatch(path.removeprefix(prefix)):
        raise PolysnapError("Its URL is a Label Studio endpoint that does not serve media.")
    return True


def permitted_addresses(url: str, allowed_hosts: tuple[str, ...]) -> list[str]:
    """The host's addresses, if all are public or listed. Connect to these, as a second look-up may answer otherwise."""
    _, host, port = origin_of(url)
    try:
        addresses = [str(found[4][0]) for found in socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)]
    except (OSError, UnicodeError):
        raise PolysnapError(f"The host {host[:80]} was not found.") from None
    is_listed = host in allowed_hosts or f"{host}:{port}" in allowed_hosts
    if not is_listed and not all(is_public(each) or _in_networks(each, allowed_hosts) for each in addresses):
        raise PolysnapError(f"{host[:80]} is a private address. To allow it, add it to POLYSNAP_ALLOWED_HOSTS.")
    return addresses


def is_public(text: str) -> bool:
    address = ipaddress.ip_address(text)
    if isinstance(address, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(int(address) & 0xFFFFFFFF) if address in _NAT64 else None
        address = address.ipv4_mapped or address.sixtofour or translated or address
    return address.is_global and not (address.is_multicast or address.is_reserved)


def _in_networks(address: str, entries: tuple[str, ...]) -> bool:
    for entry in entries:
        with suppress(ValueError):  # The entry is a name.
            if ipaddress.ip_address(address) in ipaddress.ip_network(entry, strict=False):
                return True
    return False


def origin_of(url: str) -> tuple[str, str, int]:
    parts = urlsplit(url)
    if parts.scheme not in DEFAULT_PORTS or not parts.hostname:
        raise PolysnapError("It leads to a URL that is not http or https.")
    return parts.scheme, parts.hostname, parts.port or DEFAULT_PORTS[parts.scheme]
