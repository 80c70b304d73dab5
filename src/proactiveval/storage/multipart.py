"""Divides the pieces of a partial blob into the parts of an S3 multipart upload."""

from collections.abc import Sequence
from math import ceil
from typing import NamedTuple

PART_BYTES = 16 << 20
MIN_PART_BYTES = 5 << 20
MAX_PART_COUNT = 10_000


class PieceSlice(NamedTuple):
    piece_index: int
    span: range
    """Byte offsets within the piece."""


def plan_parts(piece_sizes: Sequence[int]) -> list[list[PieceSlice]]:
    """Return the slices that make up each part. All parts but the last have the same size.

    That size is the smallest multiple of PART_BYTES that needs at most MAX_PART_COUNT parts.
    """
    part_bytes = PART_BYTES * ceil(sum(piece_sizes) / (PART_BYTES * MAX_PART_COUNT))
    parts: list[list[PieceSlice]] = []
    free_bytes = 0
    for piece_index, piece_size in enumerate(piece_sizes):
        start = 0
        while start < piece_size:
            if not free_bytes:
                parts.append([])
                free_bytes = part_bytes
            span = range(start, min(start + free_bytes, piece_size))
            parts[-1].append(PieceSlice(piece_index, span))
            start, free_bytes = span.stop, free_bytes - len(span)
    return parts
