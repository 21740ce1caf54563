"""Downloads one file, checking every hop. Messages leave URLs out, as a presigned one is a secret."""

from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from io import BytesIO
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests
import urllib3
from requests.auth import HTTPBasicAuth

from ls_backend import limits
from ls_backend.media.addresses import is_label_studio_media, origin_of, permitted_addresses, url_for
from ls_backend.media.deadline import DeadlineAdapter, seconds_until
from ls_backend.settings import Settings
from ls_backend.studio.api import TOKEN_ADVICE, LabelStudio, unreachable
from polysnap import PolysnapError

CONNECT_SECONDS = 5

Login = tuple[str, str]
Take = Callable[[int], None]
"""Is told of the bytes that a download is about to hold, and may raise to stop it."""


@dataclass(frozen=True)
class Download:
    content: bytes | None
    """None if the file still has the ETag that was asked about."""
    etag: str | None


class _PinnedAdapter(DeadlineAdapter):
    """Connects to an address that has been checked, and still verifies the certificate against the URL's host."""

    def __init__(self, address: str, deadline: float) -> None:
        super().__init__(deadline)
        self._address = address

    def build_connection_pool_key_attributes(self, request: Any, verify: Any, cert: Any = None) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        name = {"server_hostname": host["host"]} if host["scheme"] == "https" else {}
        return {**host, "host": self._address}, {**pool, **name}

    def add_headers(self, request: Any, **_: Any) -> None:
        request.headers["Host"] = urlsplit(request.url).netloc.rpartition("@")[2]


class Downloader:
    def __init__(self, studio: LabelStudio, allowed_hosts: tuple[str, ...], studio_host: str = "") -> None:
        self._studio, self._allowed_hosts, self._studio_host = studio, allowed_hosts, studio_host

    @classmethod
    def from_settings(cls, settings: Settings) -> "Downloader":
        studio = LabelStudio(settings.label_studio_url, settings.api_key)
        return cls(studio, settings.allowed_hosts, settings.label_studio_host)

    def url_for(self, reference: str, task_id: int | None) -> str:
        return url_for(reference, task_id, self._studio.url, self._studio_host)

    def get(self, url: str, etag: str | None, deadline: float, login: Login | None, take: Take) -> Download:
        """`login` goes to the URL's own origin, and to no other that it redirects to."""
        headers = {"User-Agent": "polysnap", "Accept-Encoding": "identity"} | ({"If-None-Match": etag} if etag else {})
        home = None
        try:
            for _ in range(limits.REDIRECTS + 1):
                request = requests.Request("GET", url, headers).prepare()
                home = home or origin_of(str(request.url))
                if login and origin_of(str(request.url)) == home:
                    request.prepare_auth(HTTPBasicAuth(login[0].encode(), login[1].encode()))
                with self._open(request, deadline) as reply:
                    if not reply.is_redirect:
                        return self._finish(reply, etag, take)
                    url = urljoin(url, reply.headers["Location"])
        except PolysnapError:
            raise
        except (requests.Timeout, urllib3.exceptions.TimeoutError, TimeoutError):
            raise PolysnapError(f"Its server is too slow. The limit is {limits.DOWNLOAD_SECONDS} seconds.") from None
        except requests.exceptions.SSLError:
            raise PolysnapError("Its server's certificate is not trusted. See REQUESTS_CA_BUNDLE.") from None
        except ValueError:
            raise PolysnapError("Its URL is malformed.") from None
        except (OSError, urllib3.exceptions.HTTPError):
            raise PolysnapError("The connection to its server failed.") from None
        raise PolysnapError(f"Its URL redirects more than {limits.REDIRECTS} times.")

    def _open(self, request: requests.PreparedRequest, deadline: float) -> requests.Response:
        url = str(request.url)  # Normalised, so that what is checked is what is sent.
        if is_label_studio_media(url, self._studio.url):
            return self._open_label_studio(request, deadline)
        *others, last = permitted_addresses(url, self._allowed_hosts)
        for address in others:
            with suppress(requests.ConnectionError):
                return _send(_PinnedAdapter(address, deadline), request)
        return _send(_PinnedAdapter(last, deadline), request)

    def _open_label_studio(self, request: requests.PreparedRequest, deadline: float) -> requests.Response:
        for renew in (False, True):
            request.headers.update(self._studio.authorization(renew))
            try:
                reply = _send(DeadlineAdapter(deadline), request)
            except requests.ConnectionError as error:
                raise PolysnapError(unreachable(self._studio.url, error)) from None
            if reply.status_code != 401:
                return reply
            reply.close()
        raise PolysnapError(f"Label Studio answered 401. {TOKEN_ADVICE}")

    def _finish(self, reply: requests.Response, etag: str | None, take: Take) -> Download:
        if reply.status_code == 304 and etag:
            return Download(None, etag)
        if reply.status_code != 200:
            raise PolysnapError(f"Its server answered {reply.status_code}.")
        announced = int(reply.headers.get("Content-Length", 0))
        content = BytesIO()
        while announced <= limits.DOWNLOAD_BYTES and (chunk := reply.raw.read1(limits.MEGABYTE, decode_content=True)):
            take(len(chunk))
            content.write(chunk)
            announced = max(announced, content.tell())
        if announced > limits.DOWNLOAD_BYTES:
            raise PolysnapError(f"It is over the limit of {limits.DOWNLOAD_BYTES // limits.MEGABYTE} MB.")
        # A body that ends only by the connection closing may be cut short, and its ETag would vouch for it for good.
        is_whole = reply.raw.chunked or reply.raw.length_remaining == 0
        return Download(content.getvalue(), reply.headers.get("ETag") if is_whole else None)


def _send(adapter: DeadlineAdapter, request: requests.PreparedRequest) -> requests.Response:
    """Below a session, which would add cookies and .netrc logins, and read a redirect's body without limit."""
    with requests.Session() as session:
        proxies_and_ca: Any = session.merge_environment_settings(request.url, {}, True, None, None)
    seconds = seconds_until(adapter.deadline)
    with closing(adapter):
        return adapter.send(request, timeout=(min(CONNECT_SECONDS, seconds), seconds), **proxies_and_ca)
