"""Finding losses and architectures through pluggy hooks."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import entry_points
from typing import Any, NamedTuple

import pluggy

from docembed.errors import SettingError
from docembed.training.architecture import Architecture
from docembed.training.loss import Loss

GROUP = "docembed"
hookimpl = pluggy.HookimplMarker(GROUP)
_hookspec = pluggy.HookspecMarker(GROUP)


class _HookSpecs:
    @_hookspec
    def docembed_losses(self) -> Iterable[type[Loss]]:
        """The loss classes that a plugin adds."""
        raise NotImplementedError

    @_hookspec
    def docembed_architectures(self) -> Iterable[type[Architecture]]:
        """The architecture classes that a plugin adds."""
        raise NotImplementedError


_KINDS = {"loss": ("docembed_losses", Loss), "architecture": ("docembed_architectures", Architecture)}


class PluginEntry(NamedTuple):
    kind: str
    name: str
    package: str
    implementation: type[Any]


@dataclass
class Registry:
    entries: dict[tuple[str, str], PluginEntry] = field(default_factory=dict)
    broken: dict[str, str] = field(default_factory=dict)  # plugin -> its error

    def get_loss(self, name: str) -> type[Loss]:
        return self._get_class("loss", name)

    def get_architecture(self, name: str) -> type[Architecture]:
        return self._get_class("architecture", name)

    def _get_class(self, kind: str, name: str) -> type[Any]:
        if (kind, name) in self.entries:
            return self.entries[kind, name].implementation
        names = ", ".join(sorted(entry.name for entry in self.entries.values() if entry.kind == kind))
        failures = "".join(
            f" The plugin {plugin} is broken: {reason}" for plugin, reason in self.broken.items()
        )
        raise SettingError(
            f"The {kind} {name!r} is not installed. Choose from: {names}; or install its plugin.{failures}"
        )

    def register(self, plugin: object, package: str) -> None:
        """Register all of a plugin's classes, or raise and register none."""
        manager = pluggy.PluginManager(GROUP)
        manager.add_hookspecs(_HookSpecs)
        manager.register(plugin)
        manager.check_pending()
        entries: dict[tuple[str, str], PluginEntry] = {}
        for kind, (hook, base) in _KINDS.items():
            for implementation in (item for items in getattr(manager.hook, hook)() for item in items):
                if not (isinstance(implementation, type) and issubclass(implementation, base)):
                    raise TypeError(f"{hook} returned {implementation!r}, not a subclass of {base.__name__}")
                name = implementation.name
                if (kind, name) in self.entries:
                    raise ValueError(f"{self.entries[kind, name].package} already has the {kind} {name!r}")
                entries[kind, name] = PluginEntry(kind, name, package, implementation)
        self.entries.update(entries)


@cache
def get_registry() -> Registry:
    registry = Registry()
    plugins = [
        (entry_point.dist.name if entry_point.dist else entry_point.module, entry_point)
        for entry_point in entry_points(group=GROUP)
    ]
    # Our own come first, so that no other plugin can take their names.
    for package, entry_point in sorted(plugins, key=lambda pair: (pair[0] != GROUP, pair[0], pair[1].name)):
        try:
            registry.register(entry_point.load(), package)
        except (Exception, SystemExit) as error:
            registry.broken[f"{entry_point.name} (from {package})"] = f"{type(error).__name__}: {error}"
    return registry
