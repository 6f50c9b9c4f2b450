"""The module and the line of a call, from Python's stack. Hooks would change what PyTorch runs."""

import os
import site
import sys
import sysconfig
from collections import OrderedDict
from functools import lru_cache
from types import FrameType
from typing import Any, NamedTuple

import torch
from torch.utils.weak import WeakIdKeyDictionary

from xref.base.calls import Site
from xref.base.graph import PLUMBING

_MOST_NODES = 1 << 17  # of autograd's, between a forward call and its backward one
_METHODS = ("_call_impl", "forward")
_GENERATED = ("<eval_with_key", ":codegen(")  # in the names of the files of compilers
_INSTALLED = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
next_node = getattr(torch.autograd, "_get_sequence_nr", None) or torch._C._autograd._get_sequence_nr


class Place(NamedTuple):
    module: str = ""
    line: str = ""
    library_line: str = ""
    identity: int = 0  # of the module, as two models may have the same paths

    def site_of(self, op: str, is_backward: bool) -> Site:
        return Site(op, self.module, self.line, self.library_line, is_backward)


class Places:
    def __init__(self) -> None:
        self._names = WeakIdKeyDictionary()
        self._of_nodes: OrderedDict[int, Place] = OrderedDict()
        self._known: dict[Place, Place] = {}

    def note_node(self) -> None:
        """Autograd numbers a call's node just before the call comes here."""
        if (number := next_node() - 1) not in self._of_nodes:
            self._of_nodes[number] = self._on_the_stack()[0]
            if len(self._of_nodes) > _MOST_NODES:
                self._of_nodes.popitem(last=False)

    def here(self) -> tuple[Place, bool]:
        """And whether it is part of a backward pass."""
        place, is_in_a_module = self._on_the_stack()
        node = torch._C._current_autograd_node()
        if node is None or is_in_a_module:  # a checkpoint runs its module again
            return place, False
        return self._of_nodes.get(node._sequence_nr(), place), True

    def _on_the_stack(self) -> tuple[Place, bool]:
        frame: FrameType | None = sys._getframe(1)
        modules, line, library_line = [], "", ""
        while frame:
            code = frame.f_code
            if code.co_name in _METHODS:
                if isinstance(owner := frame.f_locals.get("self"), torch.nn.Module):
                    # A compiled graph is a module too, but none of the model's.
                    is_graph = isinstance(owner, torch.fx.GraphModule) and not owner._modules
                    modules += [] if is_graph else [owner]
            elif code.co_name in ("backward", "grad") and _package(frame) == "torch":
                modules.append(None)  # what lies further out only asked for the backward pass
            is_generated = any(mark in code.co_filename for mark in _GENERATED)
            if not (line or is_generated) and _package(frame) not in PLUMBING:
                name, is_installed = _file(code.co_filename)
                if not is_installed:
                    line = f"{name}:{frame.f_lineno}"
                elif not library_line and _package(frame) not in sys.stdlib_module_names:
                    library_line = f"{name}:{frame.f_lineno}"
            frame = frame.f_back
        inner = modules[0] if modules else None
        outer = [module for module in modules if module is not None]
        place = Place(self._name(outer), line, library_line, id(outer[0]) if outer else 0)
        return self._known.setdefault(place, place), inner is not None

    def _name(self, modules: list[Any]) -> str:
        """The path in the outermost module that holds it. That one itself goes by its class."""
        for module in reversed(modules):
            if module not in self._names:
                self._names.update(names_in(module))
        return str(self._names[modules[0]]) if modules else ""


def names_in(model: Any) -> dict[Any, str]:
    """Each module's path. The model itself goes by its class."""
    found = {}
    for path, module in model.named_modules():
        plain = ".".join(part for part in path.split(".") if part != "_orig_mod")
        found[module] = plain or type(getattr(module, "_orig_mod", module)).__name__
    return found


def _package(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


@lru_cache(maxsize=4096)
def _file(path: str) -> tuple[str, bool]:
    is_installed = path.startswith((*_INSTALLED, "<frozen")) or "-packages" + os.sep in path
    return os.path.basename(path), is_installed
