from contextlib import ExitStack, closing

import pytest

from support.chromium import chromium, editor_in, logged_in, profile_for


@pytest.fixture(scope="session")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def new_editor(browser):
    """`new_editor(studio)` gives an editor in a profile of its own."""
    with ExitStack() as profiles:
        yield lambda studio: profiles.enter_context(logged_in(browser, studio))


@pytest.fixture(scope="session")
def shared_profile(browser, label_studio):
    """Compiling Label Studio's scripts is half of opening a task, and a profile caches that."""
    with profile_for(browser, label_studio) as profile:
        yield profile


@pytest.fixture
def editor(shared_profile, label_studio):
    """The editor with the plugin."""
    with closing(editor_in(shared_profile, label_studio)) as opened:
        yield opened


@pytest.fixture
def stock_editor(shared_profile, label_studio):
    """The editor without the plugin."""
    with closing(editor_in(shared_profile, label_studio, blocked_urls=["*polysnap*.js*"])) as opened:
        yield opened
