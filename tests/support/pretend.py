"""A device that is not the CPU, for a machine that has no other. Importing this registers it for the whole process.

Its tensors hold real numbers. As on CUDA, they mix with a CPU's only in a copy, as a scalar, or as an index.
"""

from contextlib import nullcontext

import torch
from torch.utils import backend_registration
from torch.utils._python_dispatch import return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map

aten = torch.ops.aten
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]

    def device(self, _):
        return nullcontext()

    def get_rng_state(self, *_):
        return torch.get_rng_state()

    def set_rng_state(self, state, *_):
        torch.set_rng_state(state)


backend_registration._setup_privateuseone_for_python_backend("pretend", Backend())
DEVICE = torch.device("pretend", 0)


class OnDevice(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, numbers):
        layout = {"strides": numbers.stride(), "storage_offset": numbers.storage_offset(), "dtype": numbers.dtype}
        with torch.inference_mode(False):  # else a view of a weight could not share its version counter
            tensor = torch.Tensor._make_wrapper_subclass(cls, numbers.shape, device=DEVICE, **layout)
        tensor.numbers = numbers
        return tensor

    def tolist(self):
        return self.cpu().tolist()

    def untyped_storage(self):
        return self.numbers.untyped_storage()

    def data_ptr(self):
        return self.numbers.data_ptr()

    def __reduce_ex__(self, protocol):
        return self.cpu().__reduce_ex__(protocol)

    @classmethod
    def __torch_dispatch__(cls, operation, types, arguments=(), options=None):
        return compute(operation, *arguments, **options or {})


def compute(operation, *arguments, **options):
    checked = (arguments[0], arguments[2:]) if operation.overloadpacket in INDEXING else (arguments, options)
    strays = [each for each in tree_leaves(checked) if torch.is_tensor(each) and each.is_cpu and each.ndim]
    if strays and operation is not aten.copy_.default:
        raise RuntimeError(f"{operation} got a tensor of shape {tuple(strays[0].shape)} that was left on the CPU.")

    def lower(value):
        if isinstance(value, torch.device):
            return torch.device("cpu")
        return value.numbers if isinstance(value, OnDevice) else value

    result = operation(*tree_map(lower, arguments), **tree_map(lower, options))
    if operation is aten.copy_.default:
        return arguments[0]
    if (options.get("device") or DEVICE).type == "cpu":
        return result
    result = tree_map(lambda each: OnDevice(each) if torch.is_tensor(each) else each, result)
    return return_and_correct_aliasing(operation, arguments, options, result)


# Operations that are given no tensor of the subclass, such as `torch.ones(2, device=DEVICE)`.
_library = torch.library.Library("aten", "IMPL")
for _operation in (aten.empty.memory_format, aten.empty_strided.default, aten.arange.start_step):
    _library.impl(_operation, lambda *a, _operation=_operation, **k: compute(_operation, *a, **k), "PrivateUse1")
_library.impl(aten._copy_from.default, lambda source, to, *_: compute(aten.copy_.default, to, source), "PrivateUse1")
