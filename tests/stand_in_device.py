"""A stand-in for a CUDA device, on which whole runs compute real values without a GPU.

Whatever is sent to `cuda` is wrapped in a tensor that claims to be on `meta`, and computes on the CPU. Like a
real card, it refuses to mix with the CPU's tensors or to be read by NumPy, and has its own generator.
It says nothing of autocast, cuDNN, CUDA's own kernels or speed.
"""

from collections import Counter
from contextlib import contextmanager, nullcontext

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode

aten = torch.ops.aten
META, CPU = torch.device("meta"), torch.device("cpu")
TAKE_CPU_INDICES = (aten.index.Tensor, aten.index_put.default, aten.index_put_.default)


class OnCard(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl
    is_meta = False  # Or loading a state would warn that it copies nothing.

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset()}
        self = cls._make_wrapper_subclass(cls, values.shape, dtype=values.dtype, device=META, **layout)
        self.held = values
        return self

    def as_subclass(self, cls):
        """Stay on the card, which torch's own method would forget with this class."""
        return type(cls.__name__, (OnCard, cls), {})(self.held)

    def __repr__(self):
        return f"OnCard({self.held})"

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        raise RuntimeError("the stand-in device is gone")


class Card(TorchDispatchMode):
    """`counts` has the copies to the card as `blocking` and `queued`, and those from it as `read`.

    The card has no kernel for an operation whose name contains one of the words in `broken`.
    """

    @classmethod
    def _should_skip_dynamo(cls):
        return False  # Skipping it would import it, which takes seconds.

    def __init__(self):
        super().__init__()
        self.counts, self.broken, self.generator = Counter(), {}, torch.Generator()
        self.generator.seed()

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        given = []
        _mapped(given.append, [args, list(kwargs.values())])
        wrappers = {id(each.held): each for each in given if isinstance(each, OnCard)}
        stays = kwargs["device"] == META if kwargs.get("device") else bool(wrappers)
        if not (wrappers or stays):
            return function(*args, **kwargs)
        self._check(function, args, kwargs, given, stays)
        if kwargs.get("device"):
            kwargs["device"] = CPU
        args, kwargs = _mapped(_held, args), {key: _mapped(_held, value) for key, value in kwargs.items()}
        with self._own_generator() if torch.Tag.nondeterministic_seeded in function.tags else nullcontext():
            results = function(*args, **kwargs)

        def wrap(result):
            if not stays:
                return result
            if result.dtype == torch.float64:
                self.counts["float64"] += 1
            if function._schema.is_mutable and any(result is each for each in given):
                return result
            if function._schema.is_mutable and id(result) in wrappers:
                return _reshaped_like(wrappers[id(result)], result)
            return OnCard(result)

        return _mapped(wrap, results)

    def _check(self, function, args, kwargs, given, stays):
        for word, error in self.broken.items():
            if word in function.__name__:
                raise error
        on_cpu = [each for each in given if not isinstance(each, OnCard)]
        if function is aten._local_scalar_dense.default or not stays:
            self.counts["read"] += 1
        elif function is aten._to_copy.default and on_cpu:
            self.counts["queued" if kwargs.get("non_blocking") else "blocking"] += 1
        elif function is aten.copy_.default and on_cpu:
            self.counts["blocking" if isinstance(args[0], OnCard) else "read"] += 1
        elif function in TAKE_CPU_INDICES and isinstance(args[0], OnCard):
            self.counts["blocking"] += sum(each.ndim > 0 for each in on_cpu)
        elif any(each.ndim for each in on_cpu) and not kwargs.get("device"):
            raise RuntimeError(f"Expected all tensors to be on the same device, in {function}")

    @contextmanager
    def _own_generator(self):
        with torch.random.fork_rng(devices=[]):
            torch.set_rng_state(self.generator.get_state())
            yield
            self.generator.set_state(torch.get_rng_state())


def _mapped(function, value):
    """Apply a function to each tensor within lists and tuples. It is much faster than torch's `tree_map`."""
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(_mapped(function, each) for each in value)
    return function(value) if isinstance(value, torch.Tensor) else value


def _held(tensor):
    return tensor.held if isinstance(tensor, OnCard) else tensor


def _reshaped_like(wrapper, values):
    """Follow an operation such as `squeeze_`, which changes a tensor's shape in place."""
    if (wrapper.shape, wrapper.stride()) != (values.shape, values.stride()):
        with torch.utils._mode_utils.no_dispatch():
            wrapper.as_strided_(values.shape, values.stride(), values.storage_offset())
    return wrapper


class _Renaming(TorchFunctionMode):
    """Sends to `meta` whatever is meant for `cuda`."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = {key: _renamed(value) for key, value in (kwargs or {}).items() if key != "pin_memory"}
        if function in (torch.Tensor.to, torch._C._nn._parse_to):
            args = tuple(map(_renamed, args))
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == META:
            return function(*args, **kwargs | {"device": CPU}).to(META)  # These pass by the dispatcher.
        if function is torch.Tensor.tolist:
            args = (args[0].cpu(),)
        return function(*args, **kwargs)


def _renamed(value):
    is_card = isinstance(value, str | torch.device) and str(value).startswith(("cuda", "meta"))
    return META if is_card else value


@contextmanager
def stand_in_device():
    """Give this thread one card, and yield it."""
    card, autocasts = Card(), torch.is_autocast_enabled
    answers = {"is_available": True, "device_count": 1, "current_device": 0, "init": None}
    answers |= {"get_device_capability": (7, 5), "is_current_stream_capturing": False}
    with pytest.MonkeyPatch.context() as patch, _Renaming(), card:
        for name, answer in answers.items():
            patch.setattr(torch.cuda, name, lambda *_, answer=answer: answer)
        patch.setattr(torch.cuda, "default_generators", (card.generator,))
        patch.setattr(torch, "inference_mode", torch.no_grad)  # Wrappers have no views in that mode.
        patch.setattr(torch, "is_autocast_enabled", lambda *kind: kind != ("meta",) and autocasts(*kind))
        yield card
