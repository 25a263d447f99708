"""Requests whose response body arrives in chunks, as notifications before the reply."""

import asyncio
from collections.abc import Callable, Mapping
from itertools import count

from ..values import Json
from .rpc import Peer


class Streams:
    def __init__(self, peer: Peer) -> None:
        self._peer = peer
        self._stream_ids = count(1)
        self._receivers: dict[int, Callable[[bytes], None]] = {}

    async def request(
        self,
        method: str,
        params: Mapping[str, object],
        body: bytes,
        receive: Callable[[bytes], None],
    ) -> Json:
        stream = next(self._stream_ids)
        reply = self._peer.request(method, {**params, "stream": stream}, body)
        failure: Exception | None = None

        def receive_or_fail(chunk: bytes) -> None:
            nonlocal failure
            try:
                if not reply.done():
                    receive(chunk)
            except Exception as error:
                failure = error
                reply.cancel()

        self._receivers[stream] = receive_or_fail
        try:
            return await reply
        except asyncio.CancelledError:
            if failure:
                raise failure from None
            raise
        finally:
            del self._receivers[stream]

    def receive_chunk(self, stream: int, data: bytes | None) -> None:
        if data and (receive := self._receivers.get(stream)):
            receive(data)
