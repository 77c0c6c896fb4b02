"""Holds code to a CUDA graph's rules, on the CPU.

A graph repeats the kernels of one run, with that run's numbers and addresses. So the work may not
read a value back, bring one from the host, or launch anything else on a later run.
"""

from itertools import zip_longest

import numpy as np
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

aten, Tensor = torch.ops.aten, torch.Tensor
_READ_BACK = (Tensor.numpy, Tensor.tolist, Tensor.__array__, Tensor.cpu, Tensor.__repr__)
_FROM_HOST = (torch.tensor, torch.as_tensor, torch.asarray)
_INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class CaptureError(AssertionError):
    pass


class _AsOnGpu(TorchFunctionMode):
    """Has the work done that a CPU would skip."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        return func == Tensor.is_cuda.__get__ or func(*args, **(kwargs or {}))


class _HostCalls(TorchFunctionMode):
    """Sees what never reaches a kernel."""

    def __torch_function__(self, func, types, args=(), kwargs=None):
        if func in _READ_BACK:
            raise CaptureError(f"{func.__name__} waits for the host")
        from_numpy = any(isinstance(leaf, np.ndarray) for leaf in tree_leaves((args, kwargs)))
        if from_numpy or (func in _FROM_HOST and not isinstance(args[0], Tensor)):
            raise CaptureError(f"{func.__name__} copies from the host")
        return func(*args, **(kwargs or {}))


class _Kernels(TorchDispatchMode):
    """Lists each kernel with its numbers, and with the addresses that it did not make itself."""

    def __init__(self):
        super().__init__()
        self.launches, self._made, self._alive = [], set(), []

    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        leaves = tree_leaves((args, kwargs))
        if func.overloadpacket in _INDEXING:
            waits = any(index is not None and index.dtype == torch.bool for index in args[1])
        else:
            waits = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape} & {*func.tags}
        if waits:
            raise CaptureError(f"{func} waits for the host")
        if func is aten.lift_fresh.default and args[0].ndim:
            raise CaptureError("a list or an array is copied from the host")
        if func is aten.lift_fresh.default:
            # A Python number on its way into a kernel.
            self._made.add(_address(args[0]))
            leaves = [args[0].item()]
        result = func(*args, **(kwargs or {}))
        self.launches.append((str(func), [self._describe(leaf) for leaf in leaves]))
        read = {_address(leaf) for leaf in leaves if isinstance(leaf, Tensor)}
        made = [leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor)]
        self._made |= {_address(tensor) for tensor in made} - read
        # An address must not be given out twice while runs are compared by it.
        self._alive += [*leaves, *made]
        return result

    def _describe(self, leaf):
        if not isinstance(leaf, Tensor):
            return repr(leaf)
        return leaf.shape, None if _address(leaf) in self._made else leaf.data_ptr()


def _address(tensor):
    return tensor.untyped_storage().data_ptr()


class Guarded:
    """`work` as `Backend.replayable` would run it: once freely, and from then on as captured."""

    def __init__(self, work):
        self.work, self.runs, self._captured = work, 0, None

    def __call__(self):
        self.runs += 1
        if self.runs == 1:
            with _AsOnGpu():
                self.work()
            return
        with _AsOnGpu(), _HostCalls(), _Kernels() as kernels:
            self.work()
        self._captured = self._captured or kernels
        for first, now in zip_longest(self._captured.launches, kernels.launches):
            if first != now:
                raise CaptureError(f"{self.work.__name__} was captured with {first}, but ran {now}")
