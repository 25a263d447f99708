import pytest

from support.pages import NARROW
from support.panel import Panel
from support.processes import APPS, Locum
from support.servers import STRICT_POLICY, FileServer

HELPERS = """
window.locum = await import("./locum/host.js");
window.script = (...parts) => JSON.stringify(parts);
window.failure = (promise) => promise.then(() => "It did not fail.", (error) => error.message);
window.until = async (source, type) => {
    for await (const event of source) if (event.type === type) return event;
};
"""


class Tab:
    """Runs the body of an async function in a page, with `locum` and a few helpers in scope."""

    def __init__(self, page, url, *, helpers=True):
        self.page = page
        page.goto(url)
        if helpers:
            self(HELPERS)

    def __call__(self, body, argument=None):
        return self.page.evaluate(f"async (argument) => {{ {body} }}", argument)

    def start(self):
        self("window.runtime = await locum.start({ onError() {} });")
        return self


@pytest.fixture(scope="session")
def tab_type():
    return Tab


@pytest.fixture
def open_tab(context):
    return lambda url, **options: Tab(context.new_page(), url, **options)


@pytest.fixture(scope="session")
def probe_site(tmp_path_factory):
    with Locum(tmp_path_factory.mktemp("probe")) as locum:
        site = locum.build(APPS / "probe" / "app.py")
    (site / "index.html").write_text("<!doctype html><title>Probe</title>")
    return site


@pytest.fixture
def probe_server(probe_site):
    with FileServer(probe_site, policy=STRICT_POLICY) as server:
        yield server


@pytest.fixture(scope="module")
def shared_tab(browser, probe_site):
    with FileServer(probe_site, policy=STRICT_POLICY) as server, browser.new_context() as context:
        yield Tab(context.new_page(), server.url).start()


@pytest.fixture
def tab(shared_tab):
    """A running probe app under a strict content security policy, with a fresh `session`."""
    shared_tab("window.session = await runtime.session();")
    yield shared_tab
    shared_tab("await session.close();")


@pytest.fixture(scope="session")
def talk_site(tmp_path_factory):
    """The default page of an app with a scripted model."""
    with Locum(tmp_path_factory.mktemp("talk")) as locum:
        return locum.build(APPS / "talk" / "app.py")


@pytest.fixture(scope="session")
def talk_server(talk_site):
    with FileServer(talk_site, policy=STRICT_POLICY) as server:
        yield server


@pytest.fixture(scope="module")
def shared_talk_panel(browser, talk_server):
    with browser.new_context(viewport=NARROW) as context:
        yield Panel(context.new_page()).open(talk_server.url)


@pytest.fixture
def talk_panel(shared_talk_panel):
    """That page, with a new conversation."""
    shared_talk_panel.page.set_viewport_size(NARROW)
    shared_talk_panel.start_afresh()
    shared_talk_panel.forget()
    yield shared_talk_panel
    assert shared_talk_panel.errors == []
