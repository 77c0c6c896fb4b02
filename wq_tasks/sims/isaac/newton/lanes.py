"""What a kernel needs to give each world one warp of a GPU: 32 lanes that share some memory.

A CPU runs the same kernel with one lane, so every loop over lanes is then a plain loop.
"""

from functools import cache
from typing import Any

import warp as wp

GPU_LANES = 32


def _on_gpu(code: str, otherwise: str = "") -> str:
    return f"\n#ifdef __CUDA_ARCH__\n{code}\n#else\n{otherwise}\n#endif\n"


@wp.func_native(_on_gpu(f"return {GPU_LANES};", "return 1;"))
def lanes() -> int: ...


@wp.func_native(_on_gpu("__syncwarp();"))
def sync() -> None:
    """Wait until every lane can see what the others have written."""


@wp.func_native(
    _on_gpu("for (int far = 16; far; far /= 2) x += __shfl_xor_sync(~0u, x, far);") + "return x;"
)
def total(x: float) -> float:
    """The sum over all lanes, which is the same in each."""


@cache
def shared_floats(size: int) -> tuple[Any, Any]:
    """Return `get(index)` and `put(index, value)` for so many floats that the lanes share."""
    cells = _on_gpu(f"__shared__ float cells[{size}];", f"static float cells[{size}];")

    @wp.func_native(cells + "if (writes) cells[index] = value; return cells[index];")
    def cell(index: int, value: float, writes: bool) -> float: ...

    @wp.func
    def get(index: int) -> float:
        return cell(index, 0.0, False)

    @wp.func
    def put(index: int, value: float) -> None:
        cell(index, value, True)

    return get, put
