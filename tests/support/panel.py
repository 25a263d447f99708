"""Drives the default page's `<locum-agent>`."""

from .pages import Watched

STARTING = {"timeout": 30_000}


class Panel(Watched):
    def __init__(self, page):
        super().__init__(page)
        self.log = page.get_by_role("log")
        self.presence = page.locator("locum-presence")
        self.review = self.presence.get_by_role("form")
        self.jobs = page.locator("locum-jobs")
        self.inspector = page.locator("locum-inspector")

    def open(self, url):
        self.page.goto(url)
        self.js("await agent.ready")
        return self

    def js(self, body, argument=None):
        found = "const agent = document.querySelector('locum-agent'), { session } = agent;"
        return self.page.evaluate(f"async (argument) => {{ {found} {body} }}", argument)

    def say(self, text):
        self.enter("Message", text)

    def run(self, text):
        return self.js("return session.send(argument).result", text)

    def start_afresh(self):
        self.js("""
            const opened = new Promise((done) => agent.addEventListener("locum-session", done));
            agent.shadowRoot.querySelector("button").click();
            await opened;""")

    def download(self, button):
        with self.page.expect_download() as download:
            self.press(button)
        return download.value.path().read_bytes()

    def choose(self, button, name, content, media_type="text/plain"):
        with self.page.expect_file_chooser() as chooser:
            self.press(button)
        chooser.value.set_files({"name": name, "mimeType": media_type, "buffer": content})
