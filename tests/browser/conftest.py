import os
import shutil

import pytest
from playwright.sync_api import sync_playwright

from ls_backend.demo.servers import log_in
from support.editor import Editor

CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]


@pytest.fixture(scope="session")
def browser():
    """The system's Chromium, or Playwright's own where there is none."""
    with sync_playwright() as playwright:
        program = os.environ.get("CHROMIUM") or shutil.which("chromium")
        chromium = playwright.chromium.launch(executable_path=program, args=CHROMIUM_FLAGS)
        yield chromium
        chromium.close()


@pytest.fixture
def new_editor(browser):
    """`new_editor(studio)` is a logged-in page in a fresh browser profile. Keywords go to Playwright's context."""
    profiles = []

    def make(studio, blocked_urls=(), **options):
        profile = browser.new_context(**{"viewport": {"width": 1400, "height": 900}, **options})
        profiles.append(profile)
        profile.set_default_timeout(90_000)
        cookies = log_in(studio.url, studio.email, studio.password).cookies
        profile.add_cookies([{"name": cookie.name, "value": cookie.value, "url": studio.url} for cookie in cookies])
        page = profile.new_page()
        page.on("dialog", lambda dialog: dialog.accept())
        devtools = profile.new_cdp_session(page)
        devtools.send("Network.enable")
        # Asked for tips, Label Studio contacts GitHub, and no setting turns that off.
        devtools.send("Network.setBlockedURLs", {"urls": ["*heidi-tips*", "*__lsa*", *blocked_urls]})
        return Editor(page, studio)

    yield make
    for profile in profiles:
        profile.close()


@pytest.fixture
def editor(new_editor, label_studio):
    """The editor with the plugin."""
    return new_editor(label_studio)


@pytest.fixture
def stock_editor(new_editor, label_studio):
    """The editor without the plugin."""
    return new_editor(label_studio, blocked_urls=["*polysnap*.js*"])
