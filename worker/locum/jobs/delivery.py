"""The result of `job.send` and `job.cancel`."""

from collections.abc import Generator
from typing import Any

from ..errors import LocumError
from ..waiting import Signal


class Delivery:
    """Await it to know that the job has the request. The request proceeds either way."""

    __slots__ = ("_settled", "error", "is_awaited", "is_settled")

    def __init__(self) -> None:
        self.is_settled = False
        self.is_awaited = False
        self.error: LocumError | None = None
        self._settled = Signal()

    @property
    def is_confirmed(self) -> bool:
        return self.is_settled and self.error is None

    def __await__(self) -> Generator[Any, None, None]:
        return self.wait().__await__()

    async def wait(self, timeout: float | None = None) -> None:
        """Raise if the delivery failed. After `timeout` seconds, return with it unsettled."""
        self.is_awaited = True
        if not self.is_settled:
            await self._settled.until(lambda: self.is_settled, timeout)
        if self.error:
            raise self.error

    def settle(self, error: LocumError | None = None) -> None:
        if not self.is_settled:
            self.is_settled, self.error = True, error
            self._settled.fire()
