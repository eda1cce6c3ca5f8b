"""Keep the agent's memory flat."""

import ctypes

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3
_LARGE_BYTES = 6 * 2**20


def return_large_blocks_at_once() -> None:
    """glibc would keep decoded photos' memory in each thread's own pool, which adds 100 MB over a long run."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_MMAP_THRESHOLD, _LARGE_BYTES)
        mallopt(_M_TRIM_THRESHOLD, _LARGE_BYTES)
