"""A process of the pool. It ends when its parent does."""

import asyncio
import os
import signal
import sys
from threading import Thread

from locum.remote.labourer import Labourer

from ..terminal import escape_standard_streams


async def serve() -> None:
    # What a job prints or reads must not touch the frames.
    incoming, outgoing = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    escape_standard_streams()
    sys.stdout = sys.stderr
    if sys.platform != "win32":
        # A job's fork that kept the pipe open would hide this process's death.
        pipe = outgoing.fileno()
        os.register_at_fork(after_in_child=lambda: os.dup2(os.open(os.devnull, os.O_WRONLY), pipe))
    loop = asyncio.get_running_loop()

    def send(text: str, _: object) -> None:
        outgoing.write(text.encode() + b"\n")
        outgoing.flush()

    def listen() -> None:
        for line in incoming:
            loop.call_soon_threadsafe(peer.receive, line.decode())
        if sys.platform != "win32":
            os.killpg(os.getpid(), signal.SIGKILL)
        os._exit(0)

    peer = Labourer(send).peer
    Thread(target=listen, daemon=True).start()
    await asyncio.Event().wait()


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(5)  # The agent comes first when the cores are full.
    asyncio.run(serve())
