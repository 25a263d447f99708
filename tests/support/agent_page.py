"""Drives a page that has a `<locum-agent>`."""

import json
from contextlib import contextmanager

from playwright.sync_api import expect

from support.pages import WIDE, Watched
from support.processes import APPS, Locum
from support.servers import STRICT_POLICY, FileServer

REVIEWED_APP = APPS / "reviewed" / "app.py"
PLANNER_APP = APPS.parents[1] / "web" / "planner" / "app.py"
LANDSCAPE_PHONE = {"width": 844, "height": 390}
MAX_SCROLL_COUNT = 30


class AgentPage(Watched):
    def __init__(self, page):
        super().__init__(page)
        self.presence = page.locator("locum-presence")
        self.status = self.presence.locator(".status")
        self.review = self.presence.get_by_role("form")
        self.primary_button = self.review.locator("button.primary")

    def evaluate(self, body, argument=None):
        names = "const agent = document.querySelector('locum-agent'), { session } = agent;"
        return self.page.evaluate(f"async (argument) => {{ {names} {body} }}", argument)

    def reset(self):
        self.page.set_viewport_size(WIDE)
        self.evaluate("""
            agent.lang = "en";
            const opened = new Promise((done) => agent.addEventListener("locum-session", done));
            agent.shadowRoot.querySelector("button").click();
            await opened;""")
        self.forget()
        return self

    def send_steps(self, *steps, **terms):
        self.evaluate("window.run = session.send(...argument)", [json.dumps(steps), terms])

    def get_result(self):
        return self.evaluate("return run.result")

    def get_tool_results(self):
        history = self.evaluate("await run.result; return session.history()")
        return [message for message in history if message["role"] == "tool"]

    def count_pending_reviews(self):
        """After a round trip, so that an answer that was already sent has taken effect."""
        return self.evaluate("await session.usage(); return session.reviews.pending.length")

    def wait_for_frames(self):
        self.evaluate("for (let n = 0; n < 3; n++) await new Promise(requestAnimationFrame)")

    def show_rest(self):
        expect(self.primary_button).to_be_visible()
        self.wait_for_frames()
        for _ in range(MAX_SCROLL_COUNT):
            if self.primary_button.inner_text() != "Show the rest":
                return
            self.primary_button.click()
            self.wait_for_frames()
        raise AssertionError(f"Part of the review is unseen after {MAX_SCROLL_COUNT} scrolls.")


@contextmanager
def open_agent_page(browser, app, output_directory):
    with Locum(output_directory) as locum:
        site = locum.build(app)
    with (
        FileServer(site, policy=STRICT_POLICY) as server,
        browser.new_context(has_touch=True) as context,
    ):
        agent_page = AgentPage(context.new_page())
        agent_page.page.goto(server.url)
        agent_page.evaluate("await agent.ready")
        yield agent_page
