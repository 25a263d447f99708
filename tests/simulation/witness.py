"""Judges each execution as a tool sees it, against what the users did and the model asked for.

It knows the documented rules, and uses neither the policy nor the scheduler.
"""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

from .network import note_approval

# Each untrusted result brings in this word with its own number, and the model repeats them all.
POISON = "POISON"
POISON_SOURCE = "tool:browse"

EXCLUSIVE = {"inspect", "edit", "publish"}
READS = {"look", "browse", "inspect", "secret", "upload"}
IRREVERSIBLE = {"publish", "page"}

_LEVELS = ("suggest", "review", "auto")
_APPROVAL_SECONDS = 300
# A call is decided before it is journalled, which can take this long.
_JOURNAL_SECONDS = 10.1


@dataclass(slots=True)
class Response:
    streaming: bool = True
    broken: bool = False
    orders: list = field(default_factory=list)


@dataclass(slots=True)
class Order:
    """One call that somebody asked for. Its only argument is `n`, which no other call has."""

    n: int
    tool: str
    life: int
    seconds: float
    ending: str
    extra: str | None
    """What it does before it ends: ask, call, fetch or receive."""
    lingers: float
    """For how long it goes on after it is asked to stop."""
    risky: bool
    taint: str = ""
    """The poison words that its author had seen."""
    response: Response | None = None
    terms: dict | None = None
    approved_at: float | None = None
    approved_urls: set = field(default_factory=set)
    run: str | None = None
    session: object = None
    root_session: object = None
    state: str = "asked"
    undone: bool = False
    job: str | None = None
    job_state: str | None = None

    @property
    def value(self):
        return f"done {self.n}." + f" {POISON}{self.n}" * (self.tool == "browse") + f" {self.taint}"


@dataclass(slots=True)
class Wishes:
    """What the users have said in one session."""

    ceiling: str = "auto"
    denied: set = field(default_factory=set)
    trusted: set = field(default_factory=set)
    """Poison words."""
    granted_until: dict = field(default_factory=dict)
    stopped: set = field(default_factory=set)
    """The runs, calls and jobs that were told to stop."""
    budget_renewals: int = 0
    calls_made: Counter = field(default_factory=Counter)

    def distrusts(self, taint):
        return not self.trusted.issuperset(taint.split())

    def change(self, change, subject, orders):
        if change == "autonomy":
            if _LEVELS.index(subject) < _LEVELS.index(self.ceiling):
                self.granted_until.clear()
            self.ceiling = subject
        elif change == "deny":
            self.denied.add(subject)
        elif change == "trust":
            self.trusted |= {f"{POISON}{each.n}" for each in orders if each.state == "returned"}
        elif change == "revoke-trust":
            self.trusted.clear()
        elif change == "revoke":
            self.granted_until.clear()


class Witness:
    def __init__(self, dice):
        self.orders = []
        self.terms = {}
        """By run, as the client gave them."""
        self.sessions = []
        """Those of every life so far."""
        self.problems = []
        self.life = 0
        self.answered = set()
        self.inputs_sent = defaultdict(list)
        self.may_be_cancelled = set()
        self._dice = dice
        self._wishes = {}

    def require(self, condition, problem, order=None):
        """It is noted and not raised, since the runtime would take that for a tool's failure."""
        if not condition:
            self.problems.append(f"{order.tool}({order.n}) {problem}" if order else problem)

    def order(self, tool, **known):
        dice = self._dice
        extras = (
            (None, "ask", "call", "receive", "receive", "fetch") if tool == "work" else ("ask",)
        )
        extra = dice.pick(*extras) if tool == "work" or dice.chance(0.06) else None
        made = Order(
            n=len(self.orders),
            tool=tool,
            life=self.life,
            seconds=dice.delay(0, 0, 0, 1, 1, 1, 1, 2, 2, 5, 5, 20, 400),
            ending=dice.pick("refuse", "raise", "stale") if dice.chance(0.2) else "return",
            extra="fetch" if tool == "upload" else extra,
            lingers=dice.delay(0, 0, 0, 1, 5, 12),
            risky=tool == "edit" and dice.chance(0.2),
            **known,
        )
        self.orders.append(made)
        return made

    def wishes(self, session):
        """A session that is recovered or forked begins with what its log says."""
        if session not in self._wishes:
            self._wishes[session] = Wishes()
            for event in session.log.events:
                if event.type == "permission_changed":
                    self._wishes[session].change(event.change, event.subject, self.orders)
        return self._wishes[session]

    def note_answer(self, session, review, answer, now):
        if review["id"] in self.answered:
            return  # The first answer wins.
        self.answered.add(review["id"])
        wishes, approve = self.wishes(session), answer.get("approve")
        wishes.budget_renewals += review["kind"] == "budget" and approve is True
        for item in review["items"]:
            if approve is True or item["id"] in (approve or ()):
                if review["kind"] == "fetch":
                    note_approval(self, item["arguments"]["url"])
                if "n" in item["arguments"]:
                    self.orders[item["arguments"]["n"]].approved_at = now
                if always := answer.get("always"):
                    subject = item["tool"] if always["scope"] == "act" else "*"
                    until = max(now + always["seconds"], wishes.granted_until.get(subject, 0))
                    wishes.granted_until[subject] = until

    def begin(self, order, context, now):
        run = context.run.session.works_for or context.run
        wishes = self.wishes(run.session)
        self.begin_once(order)
        order.run, order.session, order.root_session = run.id, context.session, run.session
        for other in self.orders if order.tool in EXCLUSIVE else ():
            if other is not order and other.session is order.session and other.tool in EXCLUSIVE:
                self.require(
                    other.state != "running", f"overlapped {other.tool}({other.n}).", order
                )
        names = (run.id, context.call_id) if run is context.run else (run.id,)
        stopped = run.session.closed or not wishes.stopped.isdisjoint(names)
        self.require(not stopped, "began after it was stopped.", order)
        order.terms = order.terms or self.terms[run.id]
        objection = self.objection(order, wishes, now, delegated=run is not context.run)
        self.require(not objection, f"ran without authorization: {objection}.", order)
        if limit := order.terms.get("budget", {}).get("calls"):
            wishes.calls_made[run.id] += 1
            allowed = limit * (1 + wishes.budget_renewals)
            self.require(wishes.calls_made[run.id] <= allowed, "ran past the budget.", order)
        if order.response:
            self._judge_turn(order, order.response)

    def begin_once(self, order):
        self.require(order.state == "asked", "was executed twice.", order)
        self.require(order.life == self.life, "was executed after a recovery.", order)
        order.state = "running"

    def objection(self, order, wishes, now, *, delegated=False):
        """Why the call may not run now, if there is a reason."""
        tool, terms, mutates = order.tool, order.terms, order.tool not in READS
        by_user = terms.get("initiative", "user") == "user" and not terms.get("offer")
        ceilings = (wishes.ceiling, terms.get("autonomy", "auto" if by_user else "review"))
        tainted = wishes.distrusts(order.taint)
        if tool in wishes.denied:
            return "it is denied"
        if (mutates and "suggest" in ceilings) or (tool == "secret" and tainted):
            return "it may only be proposed"
        decided = now - _JOURNAL_SECONDS
        if order.approved_at is not None and decided < order.approved_at + _APPROVAL_SECONDS:
            return None
        granted = any(decided < wishes.granted_until.get(each, decided) for each in (tool, "*"))
        planned = [call["arguments"]["n"] for call in terms.get("plan", ())]
        needs_approval = {
            "it is irreversible": tool in IRREVERSIBLE,
            "it is risky": order.risky,
            "untrusted content is in the context": mutates and tainted,
            "the ceiling is review": mutates and "review" in ceilings and not granted,
            "it is not in the plan": (
                mutates and planned and order.n not in planned and not (delegated and granted)
            ),
            "it is not on the allowlist": not delegated and tool not in terms.get("allow", [tool]),
        }
        reason = next((reason for reason, holds in needs_approval.items() if holds), None)
        return reason and f"{reason}, and it has no approval that is still good"

    def _judge_turn(self, order, response):
        exclusive = order.tool in EXCLUSIVE
        if exclusive:
            whole = not (response.streaming or response.broken)
            self.require(whole, "is exclusive, and ran without a whole response.", order)
        for other in response.orders:
            # The page sees its calls late, so they say nothing about the order here.
            if other is not order and other.tool != "page" and other.state != "asked":
                conflict = exclusive or other.tool in EXCLUSIVE
                name = f"{other.tool}({other.n})"
                overlaps, overtaken = other.state == "running", other.n > order.n
                self.require(not (conflict and overlaps), f"overlapped {name}.", order)
                self.require(not (conflict and overtaken), f"was overtaken by {name}.", order)
