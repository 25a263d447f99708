"""Input and cursors of a hosted job, when the tab that owns the Worker closes."""

import pytest

from support.processes import Locum
from test_hosted_in_chromium import Tab, start_dev


@pytest.fixture(scope="module")
def dev(tmp_path_factory):
    with Locum(tmp_path_factory.mktemp("hosted")) as locum:
        yield start_dev(locum)


def test_a_send_that_is_pending_during_a_takeover_arrives_once(context, dev):
    owner, guest = Tab(context, dev.url, "takeover"), Tab(context, dev.url, "takeover")
    guest("window.tally = await session.jobs.start('tally'); await outputs(tally, 1);")
    owner.page.route("**/locum/jobs", lambda route: route.abort())
    assert not guest("""
        window.isConfirmed = false;
        window.sending = tally.send(5).then(() => (isConfirmed = true));
        await session.saved();
        return isConfirmed;""")
    owner.page.close()
    result = guest("await sending; await tally.send(0); return (await tally.wait()).result;")
    assert result["total"] == 5


def test_a_cursor_from_read_is_valid_after_the_tab_closes(context, dev):
    first = Tab(context, dev.url, "cursor")
    job_id, cursor = first("""
        const tally = await session.jobs.start("tally");
        for (const number of [1, 2, 3]) await tally.send(number);
        await outputs(tally, 4);
        return [tally.id, (await tally.read()).cursor];""")
    first.page.close()
    events = Tab(context, dev.url, "cursor")(
        """const tally = session.jobs.get(argument[0]);
        for (const number of [4, 0]) await tally.send(number);
        await tally.wait();
        return (await tally.read(argument[1])).events;""",
        [job_id, cursor],
    )
    assert [event["data"] for event in events if event["type"] == "output"] == [10]
