"""A second device on the CPU that is as strict as CUDA, for machines that have no GPU.

It finds tensors left on the wrong device, and steps that would make the host wait. It runs no
CUDA kernel, and none of the code that asks for CUDA by name.
"""

import traceback
from weakref import WeakSet

import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

DEVICE = torch.device("cpu", 1)
MAY_MIX = {"copy_", "__set__", "_has_compatible_shallow_copy_type", "__deepcopy__", "set_"}
INDEXING = {"__getitem__", "__setitem__"}
WAITS = {"item", "tolist", "cpu", "__bool__", "__int__", "__float__", "__index__", "nonzero"}
WAITS |= {"unique", "masked_select", "bincount", "linalg_cholesky", "linalg_eigh", "linalg_solve"}


class PretendGPU(TorchFunctionMode):
    def __init__(self):
        super().__init__()
        self.storages, self.waits, self.in_a_step = WeakSet(), set(), False

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = kwargs or {}, function.__name__
        leaves = tree_leaves((args, kwargs))
        tensors = [each for each in leaves if isinstance(each, Tensor)]
        there = any(map(self._holds, tensors))
        named = [torch.device(each) for each in leaves if _is_device(each)]
        if name == "__get__" and function.__self__ is Tensor.device and there:
            return DEVICE
        if name == "to":
            there = named[0] == DEVICE if named else self._holds(tensors[-1])
        elif named or name == "cpu":
            there = DEVICE in named
        elif there and name not in MAY_MIX:
            data = [args[0], *args[2:]] if name in INDEXING else tensors
            strays = [x for x in data if isinstance(x, Tensor) and x.dim() and not self._holds(x)]
            assert not strays, f"{name} mixes devices"
        assert not (there and name in ("numpy", "__array__")), "numpy() needs cpu() first"
        assert not (there and kwargs.get("generator")), f"{name} has a CPU generator"
        masks = name in INDEXING and any(x.dtype == torch.bool for x in tensors[1:2])
        if name == "__setitem__" and isinstance(args[2], float):
            masks = False  # torch turns this into masked_fill_
        if self.in_a_step and any(map(self._holds, tensors)) and (name in WAITS or masks):
            ours = [frame for frame in traceback.extract_stack() if "/methods/" in frame.filename]
            self.waits.add(f"{name} at {ours[-2].filename}:{ours[-2].lineno}")
        result = function(*args, **kwargs)
        if name in ("to", "cpu", "as_tensor") and tensors and there != self._holds(tensors[0]):
            result = result.clone()
        if there and name not in ("copy_", "__setitem__"):
            outputs = (x for x in tree_leaves(result) if isinstance(x, Tensor) and not x.is_meta)
            self.storages.update(each.untyped_storage() for each in outputs)
        return result

    def _holds(self, tensor):
        return tensor.untyped_storage() in self.storages


def _is_device(value):
    return isinstance(value, torch.device) or (isinstance(value, str) and value == "cpu")
