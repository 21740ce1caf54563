"""The browser, for tests and benchmarks."""

import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from ls_backend.demo.servers import log_in
from support.editor import Editor

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@contextmanager
def chromium():
    """The system's Chromium, or Playwright's own where there is none."""
    with sync_playwright() as playwright:
        program = os.environ.get("CHROMIUM") or shutil.which("chromium")
        with playwright.chromium.launch(executable_path=program, args=FLAGS) as browser:
            yield browser


@contextmanager
def profile_for(browser, studio):
    """A fresh browser profile that is logged in."""
    with browser.new_context(viewport={"width": 1400, "height": 900}) as profile:
        profile.set_default_timeout(90_000)
        cookies = log_in(studio.url, studio.email, studio.password).cookies
        profile.add_cookies([{"name": cookie.name, "value": cookie.value, "url": studio.url} for cookie in cookies])
        yield profile


def editor_in(profile, studio, blocked_urls=()):
    """In a new tab. Of the profile's past, only the login and the HTTP cache are left."""
    page = profile.new_page()
    page.on("dialog", lambda dialog: dialog.accept())
    devtools = profile.new_cdp_session(page)
    devtools.send("Storage.clearDataForOrigin", {"origin": studio.url, "storageTypes": "local_storage,indexeddb"})
    devtools.send("Network.enable")
    # Asked for tips, Label Studio contacts GitHub, and no setting turns that off.
    devtools.send("Network.setBlockedURLs", {"urls": ["*heidi-tips*", "*__lsa*", *blocked_urls]})
    return Editor(page, studio)


@contextmanager
def logged_in(browser, studio):
    """An `Editor` in a profile of its own."""
    with profile_for(browser, studio) as profile:
        yield editor_in(profile, studio)
