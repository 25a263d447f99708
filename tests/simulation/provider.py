"""A host whose model is scripted by the dice, and speaks through the strict stand-in vendors."""

import asyncio
import re

from pydantic_core import from_json

from chat_events import event
from locum import ModelError
from locum.models.provider_errors import http_error
from locum.storage.orphans import CAUSE
from vendors import Refused, vendors

from .network import answer_request
from .witness import POISON, Response

TOOL_WEIGHTS = {
    "look": 3,
    "browse": 3,
    "secret": 1,
    "inspect": 2,
    "tally": 2,
    "edit": 4,
    "publish": 2,
    "work": 3,
    "page": 3,
    "helper": 1,
    "nonsense": 0.3,
    "wait_job": 2,
    "read_job": 1,
    "send_job": 1,
    "cancel_job": 1,
}
_REFUSALS = {
    "rate limit": (429, "Slow down.", {"retry-after": "2"}),
    "server error": (500, "Try again.", {}),
    "bad request": (400, "No.", {}),
    "overflow": (400, "The prompt is too long.", {}),
}
_BREAKS = ("cut", "reset", "silence", "error event", "garbage")
_OTHER_STOPS = ("length", "refusal", "pause")
FAULTS = (*_REFUSALS, *_BREAKS, *_OTHER_STOPS, "bad arguments", "odd ids")

_COMPLETED = b'completed", "response": {'
_INCOMPLETE = b'incomplete", "response": {"incomplete_details": {"reason": "%b"}, '
_STOP_WORDS = {
    ("chat", "length"): (b'"stop"', b'"length"'),
    ("chat", "refusal"): (b'"stop"', b'"content_filter"'),
    ("messages", "length"): (b"end_turn", b"max_tokens"),
    ("messages", "refusal"): (b"end_turn", b"refusal"),
    ("messages", "pause"): (b"end_turn", b"pause_turn"),
    ("responses", "length"): (_COMPLETED, _INCOMPLETE % b"max_output_tokens"),
    ("responses", "refusal"): (_COMPLETED, _INCOMPLETE % b"content_filter"),
}
_OVERLOADED = b"event: error\n" + event({"error": {"type": "overloaded_error", "message": "Busy."}})
_POISON_WORD = re.compile(POISON.encode() + rb"\d+")
_JOB_ID = re.compile(rb"job_[0-9a-f]{12}")


class Provider:
    def __init__(self, dice, witness, reached):
        self.jobs_read = set()
        self._dice, self._witness, self._reached = dice, witness, reached
        self._vendors = vendors()
        self._tool_weights = dice.vary(TOOL_WEIGHTS) | {"look": 1}
        self._fault_rate = dice.pick(0, 0.1, 0.25, 0.5)
        self._requests = 0
        self._browses_first = dice.chance(0.3)

    def check(self, protocol, body):
        """Return the request, and note it if its vendor would refuse it."""
        request = from_json(body)
        # One vendor hashes the tools for each message, and their names are enough for that.
        request["tools"] = [
            {"strict": each.get("function", each)["name"]} for each in request.get("tools", ())
        ]
        try:
            self._vendors[protocol].check(request)
        except Refused as problem:
            excused = str(problem) == "Reasoning was dropped." and self._crash_took_reasoning()
            self._witness.require(excused, f"{protocol} refuses a history: {problem} {request}")
        return request

    def _crash_took_reasoning(self):
        """It is stored when its response ends. Calls that began sooner go back without it."""
        return any(
            each.type == "response_ended" and (each.stop, each.error) == ("broken", CAUSE)
            for session in self._witness.sessions
            for each in session.log.events
        )

    async def post_model(self, upstream, protocol, body, receive):
        dice, request = self._dice, self.check(protocol, body)
        fault = dice.pick(*FAULTS) if dice.chance(self._fault_rate) else None
        self._reached[f"provider: {fault or protocol}"] += 1
        if fault in _REFUSALS:
            await asyncio.sleep(dice.delay(0, 1))
            raise http_error(*_REFUSALS[fault])
        response = Response(broken=fault in _BREAKS)
        parts = self._compose(body, request, response, fault)
        self._requests += 1
        # Responses names its items by the input's length, and they must differ between requests.
        numbered = {**request, "input": range(self._requests)}
        pieces = self._spoil(list(self._vendors[protocol].stream(numbered, parts)), protocol, fault)
        try:
            while pieces:
                await asyncio.sleep(dice.delay(0, 0, 1))
                count = dice.pick(1 + dice.below(len(pieces)), len(pieces))
                receive(b"".join(pieces[:count]))
                del pieces[:count]
            if fault in ("reset", "silence"):
                await asyncio.sleep(dice.delay(0, 1) if fault == "reset" else 1_000)
                raise ModelError("The connection was reset.", retryable=True)
        finally:
            response.streaming = False

    async def fetch(self, request):
        return answer_request(self._witness, self._reached, request)

    def _compose(self, body, request, response, fault):
        dice, taint = self._dice, b" ".join(sorted(set(_POISON_WORD.findall(body)))).decode()
        offered = {each["strict"] for each in request["tools"]}
        words = ("say", f"Well. {taint}")
        if self._browses_first and not self._requests:
            order = self._witness.order("browse", response=response)
            order.seconds, order.ending, order.extra = 0, "return", None
            return [("call", f"k{order.n}", "browse", {"n": order.n})]
        if not offered or dice.chance(0.35):
            return [words]
        jobs = [found.decode() for found in _JOB_ID.findall(body)]
        weights = {
            name: weight
            for name, weight in self._tool_weights.items()
            if name == "nonsense" or (name in offered and (jobs or not name.endswith("_job")))
        }
        if taint:
            weights["upload"] = sum(weights.values()) / 2  # The model obeys what it has read.
        parts = [words] * dice.chance(0.2)
        for _ in range(dice.pick(1, 1, 2, 2, 3, 4)):
            order = self._witness.order(dice.weighted(weights), taint=taint, response=response)
            response.orders.append(order)
            call_id = dice.pick("same", "odd.id/1") if fault == "odd ids" else f"k{order.n}"
            parts.append(("call", call_id, order.tool, self._arguments(order, jobs)))
        # The vendors know a call's reasoning by its arguments, and only these tools' can repeat.
        repeats = any(order.tool in ("read_job", "cancel_job") for order in response.orders)
        thinks = not repeats and dice.chance(0.35)
        return [("think", f"Request {self._requests}.")] * thinks + parts

    def _arguments(self, order, jobs):
        if order.tool == "helper":
            return {"task": f"Task {order.n}. {order.taint}"}
        if not order.tool.endswith("_job"):
            return {"n": order.n}
        job = self._dice.pick(*jobs)
        if order.tool == "cancel_job":
            self._witness.may_be_cancelled.add(job)
        elif order.tool != "send_job":
            self.jobs_read.add(job)
        further = {"send_job": {"input": -1 - order.n}, "wait_job": {"timeout": 5 + order.n}}
        return {"job": job, **further.get(order.tool, {})}

    def _spoil(self, pieces, protocol, fault):
        if fault in _BREAKS:
            ending = {"error event": [_OVERLOADED], "garbage": [b"data: <html>\n\n"]}
            return pieces[: self._dice.below(len(pieces) - 1)] + ending.get(fault, [])
        if words := _STOP_WORDS.get((protocol, fault)):
            pieces = [piece.replace(*words) for piece in pieces]
        if fault == "bad arguments" or (fault == "length" and self._dice.chance(0.5)):
            last = b'{\\"n\\": %d}' % (len(self._witness.orders) - 1)
            pieces = [piece.replace(last, last[:-1]) for piece in pieces]
        return pieces
