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
def logged_in(browser, studio, blocked_urls=(), **options):
    """An `Editor` in a fresh browser profile. Keywords go to Playwright's context."""
    with browser.new_context(**{"viewport": {"width": 1400, "height": 900}, **options}) as profile:
        profile.set_default_timeout(90_000)
        cookies = log_in(studio.url, studio.email, studio.password).cookies
        profile.add_cookies([{"name": cookie.name, "value": cookie.value, "url": studio.url} for cookie in cookies])
        page = profile.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        devtools = profile.new_cdp_session(page)
        devtools.send("Network.enable")
        # Asked for tips, Label Studio contacts GitHub, and no setting turns that off.
        devtools.send("Network.setBlockedURLs", {"urls": ["*heidi-tips*", "*__lsa*", *blocked_urls]})
        yield Editor(page, studio)
