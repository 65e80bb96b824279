"""Content hashes of plain values and arrays."""

import numpy as np
from xxhash import xxh3_128


def digest(*parts: object) -> str:
    """Hash arrays by type, shape and content, and anything else by its `repr`."""
    state = xxh3_128()
    for part in parts:
        if isinstance(part, np.ndarray) and part.dtype != object:
            state.update(f"{part.dtype}{part.shape}".encode())
            state.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            text = repr(part.tolist() if isinstance(part, np.ndarray) else part)
            state.update(f"{len(text)}:{text}".encode(errors="backslashreplace"))
    return state.hexdigest()
