"""What an outcome says was undone is undone, judged by the simulated app's real state."""

import re
from dataclasses import dataclass

_WRITING_TOOLS = ("edit", "tally")
_CELL_COUNT = 2
_ORDER_NUMBER = re.compile(r"\(n: (\d+)\)")


@dataclass(slots=True)
class CellWrite:
    order: object
    run_ids: set
    """The run that made the call, and for a sub-agent also its parent."""
    call_id: str
    previous: int | None


class Sheet:
    """A few cells that all runs overwrite. Each write comes first, so a tool raises after it."""

    def __init__(self, witness, reached):
        self._witness, self._reached = witness, reached
        self._cells = {}
        self._writes = {}

    def write_cell(self, order, context):
        if order.tool in _WRITING_TOOLS:
            cell, run_ids = order.n % _CELL_COUNT, {order.run, context.run.id}
            self._writes[order.n] = CellWrite(
                order, run_ids, context.call_id, self._cells.get(cell)
            )
            self._cells[cell] = order.n

    def restore_cell(self, order):
        """Like most undo functions, it restores the previous value without any check."""
        cell, previous = order.n % _CELL_COUNT, self._writes[order.n].previous
        current = self._writes.get(self._cells[cell])
        is_own = current is None or current.order.run == order.run
        self._witness.require(is_own, f"was undone over the edit {self._cells[cell]}.", order)
        revives = previous is not None and self._writes[previous].order.undone
        self._witness.require(not revives, f"brought back the undone edit {previous}.", order)
        self._cells[cell] = previous

    def list_editing_runs(self):
        orders = [write.order for write in self._writes.values()]
        return [order.run for order in orders if order.tool == "edit" and not order.undone]

    def check_event(self, event):
        if event.type == "run_undone" or (event.type == "run_ended" and _is_failure(event.result)):
            self._check_result(event.run, event.result)

    def _check_result(self, run_id, result):
        summaries = " ".join(each.summary for each in result.remaining)
        named = set(map(int, _ORDER_NUMBER.findall(summaries)))
        for number, write in self._writes.items():
            if run_id not in write.run_ids:
                continue
            order = write.order
            is_gone = order.undone and number not in self._cells.values()
            if number in named:
                self._reached[f"remaining: {order.state} {order.tool}"] += 1
            else:
                problem = f"is still applied, but the outcome {result.outcome} does not name it."
                self._witness.require(is_gone, problem, order)
            if len(write.run_ids) == 1 and write.call_id in getattr(result, "undone", ()):
                self._witness.require(is_gone, "is listed as undone, but is applied.", order)
        self._reached.update(f"remaining: {each.reason}" for each in result.remaining)


def _is_failure(result):
    """Only a failed run's result says what remains."""
    return result.reason == "model-error" or result.reason in ("call-failed", "call-abandoned")
