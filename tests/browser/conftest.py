from contextlib import ExitStack

import pytest

from support.chromium import chromium, logged_in


@pytest.fixture(scope="session")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def new_editor(browser):
    """`new_editor(studio)` takes what `logged_in` takes."""
    with ExitStack() as profiles:
        yield lambda studio, **options: profiles.enter_context(logged_in(browser, studio, **options))


@pytest.fixture
def editor(new_editor, label_studio):
    """The editor with the plugin."""
    return new_editor(label_studio)


@pytest.fixture
def stock_editor(new_editor, label_studio):
    """The editor without the plugin."""
    return new_editor(label_studio, blocked_urls=["*polysnap*.js*"])
