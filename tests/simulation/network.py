"""A simulated network for `ctx.fetch`. No tainted value may reach it without a review."""

import re

from locum.host import FetchResponse, Redirect

KNOWN_URLS = ["https://known.example/docs/*"]

_ORDER_NUMBER = re.compile(r"/n(\d+)")


async def send_request(order, ctx):
    """Each request is one that the known URL must not exempt, or redirects to one."""
    life = ctx.deps
    data, known = order.taint.replace(" ", "-"), f"https://known.example/docs/n{order.n}"
    url, options = life.dice.pick(
        (known, {"method": "POST", "body": data.encode()}),
        (known, {"headers": {"x-data": data}}),
        (f"https://known.example/docs/../n{order.n}?q={data}", {}),
        (f"{known}?redirect={data}", {}),
    )
    await ctx.fetch(url, **options)


def note_approval(witness, url):
    witness.orders[int(_ORDER_NUMBER.search(url)[1])].approved_urls.add(url)


def answer_request(witness, reached, request):
    order = witness.orders[int(_ORDER_NUMBER.search(request.url)[1])]
    if "?redirect=" in request.url:
        return Redirect(307, request.url.replace("known", "other").replace("?redirect=", "?q="))
    if witness.wishes(order.root_session).distrusts(order.taint):
        reached["network: tainted request"] += 1
        approved = request.url in order.approved_urls
        witness.require(approved, f"sent {request} without a review.", order)
    return FetchResponse(200, {}, b"", request.url)
