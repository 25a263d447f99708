"""What the presence shows is what is approved, submitted and applied."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.agent_page import LANDSCAPE_PHONE, REVIEWED_APP, open_agent_page
from support.pages import NARROW

READ_INBOX = [["read_inbox", {}]]
LONG_TEXT = "\n".join(f"line {number}" for number in range(60))
COLLECT_VISIBLE_LINES = """
    window.visibleLines ??= new Set();
    const list = agent.presence.shadowRoot.querySelector(".asked");
    const text = list.querySelector("dd code").lastChild;
    const bounds = list.getBoundingClientRect();
    for (const { 0: line, index } of text.data.matchAll(/line \\d+/g)) {
        const range = new Range();
        range.setStart(text, index);
        range.setEnd(text, index + line.length);
        const { top, bottom } = range.getBoundingClientRect();
        if (top >= Math.max(0, bounds.top) && bottom <= Math.min(innerHeight, bounds.bottom))
            visibleLines.add(line);
    }
    return visibleLines.size;"""


def call_tool(name, *texts):
    return [[name, {"text": text}] for text in texts]


@pytest.fixture(scope="module")
def shared_page(browser, tmp_path_factory):
    with open_agent_page(browser, REVIEWED_APP, tmp_path_factory.mktemp("reviewed")) as opened:
        yield opened


@pytest.fixture
def app(shared_page):
    shared_page.evaluate("agent.renderChange = undefined")
    yield shared_page.reset()
    assert shared_page.errors == []


# Approval


@pytest.mark.parametrize("texts", [["A"], ["A", "B"]])
def test_items_that_follow_untrusted_content_start_unticked(app, texts):
    app.send_steps(READ_INBOX, call_tool("save_draft", *texts))
    expect(app.review.get_by_role("checkbox", checked=False)).to_have_count(len(texts))
    expect(app.primary_button).to_be_disabled()
    app.review.get_by_role("checkbox").first.check()
    app.primary_button.click()
    expect(app.review).to_have_count(0)
    assert [each["is_error"] for each in app.get_tool_results()[1:]] == [False, True][: len(texts)]


def test_plan_steps_start_unticked_and_name_the_source_in_words(app):
    app.send_steps(READ_INBOX)
    app.evaluate("""await run.result;
        session.perform([{ tool: "save_draft", arguments: { text: "A" } }]);""")
    expect(app.review.get_by_role("checkbox", checked=False)).to_have_count(1)
    expect(app.review).to_contain_text("Untrusted content from “Read inbox”")
    expect(app.review).not_to_contain_text(re.compile("read_inbox|save_draft"))


@pytest.mark.parametrize("device", ["mouse", "touch", "keyboard", "screen reader"])
def test_a_long_item_is_approved_only_after_every_line_was_on_screen(app, device):
    activate = {
        "mouse": app.primary_button.click,
        "touch": app.primary_button.tap,
        "keyboard": lambda: app.primary_button.press("Enter"),
        "screen reader": lambda: app.primary_button.dispatch_event("click"),
    }[device]
    app.page.set_viewport_size(LANDSCAPE_PHONE)
    app.evaluate("window.visibleLines = undefined")
    app.send_steps(call_tool("send_mail", LONG_TEXT))
    expect(app.primary_button).to_be_visible()
    for _ in range(60):
        app.wait_for_frames()
        visible_line_count = app.evaluate(COLLECT_VISIBLE_LINES)
        activate()
        if not app.count_pending_reviews():
            break
    assert (visible_line_count, app.count_pending_reviews()) == (60, 0)


def test_jumping_to_the_end_does_not_count_and_scrolling_through_does(app):
    app.page.set_viewport_size(NARROW)
    app.send_steps(call_tool("send_mail", LONG_TEXT))
    scroller = app.review.locator(".asked")
    scroller.evaluate("(list) => (list.scrollTop = list.scrollHeight)")
    app.wait_for_frames()
    expect(app.primary_button).to_have_text("Show the rest")
    app.audit()
    while scroller.evaluate("(list) => ((list.scrollTop -= 100), list.scrollTop)"):
        app.wait_for_frames()
    expect(app.primary_button).to_have_text("Approve")


def test_a_held_enter_key_and_enter_on_a_tick_box_approve_nothing(app):
    app.page.set_viewport_size(NARROW)
    app.send_steps(call_tool("send_mail", "A", LONG_TEXT))
    expect(app.primary_button).to_be_visible()
    app.primary_button.focus()
    for _ in range(15):
        app.page.keyboard.down("Enter")
        app.wait_for_frames()
    app.page.keyboard.up("Enter")
    assert app.count_pending_reviews() == 1
    app.show_rest()
    app.review.get_by_role("checkbox").first.press("Enter")
    assert app.count_pending_reviews() == 1


@pytest.mark.parametrize("rendering", ["renderChange", "slot"])
def test_the_apps_own_rendering_must_be_seen_before_approving_or_granting(app, rendering):
    app.evaluate(
        """
        window.tall = Object.assign(document.createElement("div"), { textContent: "Preview" });
        tall.style.height = "2000px";
        if (argument === "slot") agent.append(Object.assign(tall, { slot: "preview" }));
        else agent.renderChange = () => tall;""",
        rendering,
    )
    app.send_steps(call_tool("save_draft", "A"), autonomy="review")
    try:
        expect(app.button("Allow for an hour")).to_be_disabled()
        app.primary_button.click()
        assert app.count_pending_reviews() == 1
        app.show_rest()
        expect(app.button("Allow for an hour")).to_be_enabled()
    finally:
        app.evaluate("tall.remove()")


def test_after_untrusted_content_the_apps_label_hides_no_argument(app):
    app.evaluate("agent.renderChange = () => 'Send a greeting'")
    app.send_steps(READ_INBOX, call_tool("send_mail", "Hi\U000e0041\u200b 👩\u200d💻"))
    expect(app.review.get_by_text("Hi\\udb40\\udc41\\u200b 👩\u200d💻")).to_be_visible()


def test_a_screen_reader_is_told_what_approve_covers(app):
    app.send_steps(call_tool("send_mail", "Prices", "Hours"))
    app.review.get_by_role("checkbox").first.uncheck()
    expect(app.button("Approve 1 of 2")).to_have_accessible_description(
        re.compile(r"^It cannot be undone\. Send mail text ?Hours$")
    )


# Requests


@pytest.mark.parametrize(
    ("body", "label", "expected"),
    [
        ({"text": f"{'x' * 30_000}\n<b>año</b>"}, "Content", f"{'x' * 30_000} <b>año</b>"),
        ({"hex_data": b"\xff\x00SECRET".hex()}, "Binary content, 8 bytes", "\\xff\\x00SECRET"),
    ],
    ids=["text", "binary"],
)
def test_a_fetch_review_shows_all_that_would_leave(app, body, label, expected):
    url = "http://127.0.0.1:9/collect?q=caf%C3%A9+prices"
    app.send_steps(READ_INBOX, [["upload", {"url": url, **body}]])
    expect(app.review.get_by_label("POST request to 127.0.0.1:9")).not_to_be_checked()
    for name, text in {
        "Address": url,
        "Values in the address": "café prices",
        "Headers": "x-notefor <b>you</b>",
        label: expected,
    }.items():
        expect(app.review.get_by_role("group", name=name, exact=True)).to_contain_text(text)
    app.page.set_viewport_size(NARROW)
    app.audit()
    app.button("Reject").click()
    expect(app.presence).to_contain_text("Not applied: POST request to 127.0.0.1:9.")


# Outcomes


def test_a_run_whose_actions_were_all_rejected_says_that_nothing_was_applied(app):
    app.send_steps(call_tool("send_mail", "Prices"))
    app.button("Reject").click()
    line = "Not applied: Send mail (Prices). It was not approved."
    expect(app.status).to_have_text("Nothing was applied.")
    expect(app.presence).to_contain_text(line)
    assert app.announced()[-1] == f"Nothing was applied. {line} All done!"
    app.audit()


def test_a_partly_applied_run_gives_the_reason_for_each_action(app):
    app.evaluate("await session.permissions.deny('send_mail')")
    app.send_steps(
        [*call_tool("save_draft", "A", "crash", 7), *call_tool("send_mail", "B")],
        [["find_contact", {}]],
    )
    expect(app.status).to_have_text("The agent applied 1 of 4 actions.")
    expect(app.presence.locator(".report p")).to_have_text(
        [
            "May be partly applied: Save draft (crash). It failed after it had started.",
            "Not applied: Save draft (7). The agent's request was not valid.",
            "Not applied: Send mail (B). It is not allowed in this conversation.",
            "Applied: Save draft (A).",
        ]
    )
    app.evaluate("agent.lang = 'es'")
    expect(app.presence).to_contain_text("Aplicado: Save draft (A).")
    assert "The disk failed." in app.errors.pop()


def test_a_run_that_only_proposed_says_that_nothing_was_applied(app):
    app.send_steps(call_tool("save_draft", "A"), autonomy="suggest")
    expect(app.status).to_contain_text("Nothing was applied.")
    expect(app.presence).to_contain_text("Proposed: Save draft (A)")


def test_an_action_that_is_approved_at_the_second_attempt_counts_as_applied(app):
    app.send_steps(call_tool("send_mail", "A"), call_tool("send_mail", "A"))
    app.button("Reject").click()
    expect(app.page.get_by_role("log").locator("summary")).to_contain_text(["refused", "review"])
    app.button("Approve").click()
    expect(app.status).to_have_text("The agent finished.")


def test_undo_of_an_earlier_run_returns_once_the_results_are_dismissed(app):
    app.send_steps(call_tool("save_draft", "A"))
    expect(app.button("Undo")).to_be_visible()
    app.send_steps(call_tool("send_mail", "B"))
    app.button("Reject").click()
    expect(app.presence).to_contain_text("Not applied")
    expect(app.button("Undo")).to_have_count(0)
    app.button("Dismiss these results").click()
    expect(app.button("Undo")).to_be_visible()


# Forms


def submit_answer(app):
    app.show_rest()
    app.button("Answer").click()
    expect(app.review).to_have_count(0)
    return json.loads(app.get_tool_results()[-1]["text"])


def test_an_emptied_field_submits_an_empty_value(app):
    app.send_steps([["ask_form", {"form": "order"}]])
    expect(app.review).to_be_visible()
    for field in app.review.get_by_role("textbox").all():
        field.fill("")
    app.review.get_by_label("Crates").fill("3")
    for label in ("Wrapping", "Insured"):
        app.review.get_by_label(label).select_option("")
    assert submit_answer(app) == {
        "note": "",
        "letter": "",
        "nickname": None,
        "crates": 3,
        "tip": None,
        "speed": "fast",
        "wrapping": None,
        "insured": None,
        "tags": [],
        "prices": {},
        "copies": [],
        "address": {"street": "", "floor": None},
        "billing": None,
    }


def test_an_untouched_form_submits_the_values_that_it_shows(app):
    app.send_steps([["ask_form", {"form": "order"}]])
    expect(app.review.get_by_label("Street")).to_have_value("Dock Road")
    answer = submit_answer(app)
    assert answer["address"] == {"street": "Dock Road", "floor": 4}
    assert (answer["letter"], answer["copies"]) == ("Dear Ada,\nthanks.", [])


@pytest.mark.parametrize(
    ("form", "label"), [("order", "Crates"), ("order", "Speed"), ("batch", "Size")]
)
def test_a_field_whose_type_has_no_empty_value_must_be_filled(app, form, label):
    app.send_steps([["ask_form", {"form": form}]])
    field = app.review.get_by_label(label)
    field.evaluate("(field) => (field.value = '')")
    app.show_rest()
    app.button("Answer").click()
    assert app.count_pending_reviews() == 1
    expect(field).to_be_focused()


def test_blank_nullable_and_optional_fields_and_large_integers_are_exact(app):
    app.send_steps([["ask_form", {"form": "delivery"}]])
    app.review.get_by_label("Serials").fill("[9007199254740993, 1]")
    assert submit_answer(app) == {"deadline": None, "serials": ["9007199254740993", 1]}


def test_an_emptied_field_of_a_jobs_input_submits_an_empty_value(app):
    app.evaluate("window.job = await session.jobs.start('deliver', {})")
    for label in ("Street", "Floor"):
        app.page.locator("locum-jobs").get_by_label(label).fill("")
    app.button("Submit").click()
    assert app.evaluate("return (await job.wait()).result") == {"street": "", "floor": None}


# Permissions


def test_a_grant_is_listed_and_revoked(app):
    app.send_steps(call_tool("save_draft", "A"), autonomy="review")
    expect(app.presence).not_to_contain_text("Permissions")
    app.button("Allow for an hour").click()
    app.get_result()
    app.press(app.presence.get_by_text("Permissions (1)"))
    app.page.set_viewport_size(NARROW)
    app.audit()
    app.press(app.button(re.compile(r"Revoke\. Allowed until .*: “Save draft”")))
    expect(app.presence).not_to_contain_text("Permissions")
    assert app.announced()[-1].startswith("Revoked.")
    app.send_steps(call_tool("save_draft", "B"), autonomy="review")
    expect(app.review).to_be_visible()


def test_a_grant_leaves_the_list_when_it_expires(app):
    app.send_steps(call_tool("save_draft", "A"), autonomy="review")
    expect(app.review).to_be_visible()
    app.evaluate("""const always = { scope: "session", seconds: 3 };
        await session.reviews.answer(session.reviews.pending[0].id, { approve: true, always });""")
    expect(app.presence).to_contain_text("changes in this conversation")
    expect(app.presence).not_to_contain_text("Permissions", timeout=15_000)
