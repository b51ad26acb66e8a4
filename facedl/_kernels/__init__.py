"""Compiled loops. Each is serial and releases the GIL; arrays go in, arrays and statuses come out.

Callers pass finite, writable, C-contiguous arrays, since every other kind compiles anew. A kernel
and its helpers share one file, because numba's cache notices changes to that file only.
"""
