"""The limits of a Temporal job. A page checks them too, so they are outside the host package."""

from pydantic_core import to_json

from ..errors import LimitExceeded
from .parcels import Parcel

# Temporal refuses a payload of 2 MB.
MAX_PARCEL_BYTES = 2**20
# Temporal ends a workflow at 10,000 signals, 51,200 events or 50 MB.
MAX_INPUTS = 5_000
MAX_INPUT_BYTES = 16 * 2**20


def check_size(parcel: Parcel, description: str) -> int:
    """Return the parcel's size in bytes, or raise LimitExceeded."""
    size = len(to_json(parcel))
    if size > MAX_PARCEL_BYTES:
        raise LimitExceeded(
            f"{description} would take {size:,} bytes, and a Temporal job's limit is 1 MiB, files "
            "included. Keep large data in storage that both sides reach, and pass its address."
        )
    return size


def check_input_totals(input_count: int, total_bytes: int) -> None:
    if input_count > MAX_INPUTS or total_bytes > MAX_INPUT_BYTES:
        raise LimitExceeded(
            f"A Temporal job takes at most {MAX_INPUTS:,} inputs, of "
            f"{MAX_INPUT_BYTES // 2**20} MiB in all."
        )
