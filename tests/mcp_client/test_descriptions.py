"""A server's descriptions are untrusted content, unless the app declares the server trusted."""

import pytest

from locum import Agent, ScriptedModel, call
from locum.mcp import MCPServer


def create_session(cards, *script, **options):
    def add_card():
        cards.append("Tea")

    return Agent(ScriptedModel(script), tools=[add_card, MCPServer("new", **options)]).session()


async def test_a_change_needs_a_review_once_a_model_has_seen_the_descriptions(shops):
    cards, reviews = [], []
    async with create_session(cards, *[call("add_card"), "Done."] * 2) as session:
        session.reviews.handle(lambda review: reviews.append(review) or False)
        await session.send("Add.")
        ((source,),) = [review.sources for review in reviews]
        assert (source.name, source.origin, cards) == ("mcp:new", "third-party", [])
        session.permissions.trust(source)
        await session.send("Add.")
        assert (len(reviews), cards) == (1, ["Tea"])


@pytest.mark.parametrize(
    "options", [{"trusted": True}, {"origin": "authored-by-user"}, {"only": []}]
)
async def test_a_trusted_server_or_one_with_no_tools_marks_nothing(shops, options):
    cards = []
    async with create_session(cards, call("add_card"), "Done.", **options) as session:
        assert ((await session.send("Add.")).outcome, cards) == ("completed", ["Tea"])
