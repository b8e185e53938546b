"""A run's config, code and spaces. Every stored file carries them, so that each opens without the others."""

import logging
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ...core.config.fields import is_user_code
from ...core.config.loader import Overrides, code_references, config_text, map_code, stored_sources
from ...core.config.schema import Config
from ...core.errors import ConfigError
from ...core.project.packages import package_checksums
from ...core.types import Spaces, State
from ...core.user_code import PATH_RULE, UserCode
from ...envs.interface import Interface
from ...envs.probe import probe_env

log = logging.getLogger(__name__)


def stored_config(stored: State, source: str, overrides: Overrides = ()) -> Config:
    """Read the config of a stored `RunSpec`. Every reader of a stored config comes through here."""
    return stored_sources(stored["config"], source, overrides).validate()


def packages_of(config: Config) -> dict[str, str]:
    return package_checksums(code_references(config.model_dump(), lambda text: not is_user_code(text)))


@dataclass(frozen=True)
class RunSpec:
    config: Config
    """The resolved config: no `auto` is left for the backend, the device, the threads or the precision."""
    code: UserCode
    interface: Interface
    files: dict[str, str] = field(default_factory=dict)
    """Other text that the config refers to, by its name in the run's folder."""
    changes: list[State] = field(default_factory=list)
    """What was changed on resuming, oldest first: its `step`, the new `values` and those `before`, by key."""
    packages: dict[str, str] = field(default_factory=dict)
    """The checksum of each editable package that the config names as `module:Name`. It is not copied."""
    dataset: str | None = None
    """The checksum of `buffer.dataset`, which is not copied either."""

    @cached_property
    def config_text(self) -> str:
        return config_text(self.config)

    def describe(self) -> State:
        return {
            "config": self.config_text,
            "code": self.code.stored,
            **self.interface.describe(),
            **({"files": self.files} if self.files else {}),
            **({"changes": self.changes} if self.changes else {}),
            **({"packages": self.packages} if self.packages else {}),
            **({"dataset": self.dataset} if self.dataset else {}),
        }

    @classmethod
    def from_description(cls, stored: State, source: str, overrides: Overrides = ()) -> "RunSpec":
        interface = Interface.from_description(stored)
        config = stored_config(stored, source, overrides)
        optional = {
            name: stored[name] for name in ("files", "changes", "packages", "dataset") if name in stored
        }
        return cls(config, UserCode(stored["code"]), interface, **optional)

    def edited_packages(self) -> dict[str, tuple[str, str]]:
        """Return the stored and the present checksum of each package that has changed, and say so."""
        now = packages_of(self.config) if self.packages else {}
        edited = {
            name: (then, now[name]) for name, then in self.packages.items() if now.get(name, then) != then
        }
        for name in edited:
            log.warning(
                "The package %s has changed since the run was trained, and the run holds no copy of it. "
                "Scores may differ from the run's own.",
                name,
            )
        return edited

    def with_edited_code(self) -> "RunSpec":
        """Return this run with its code and data as the originals are now, in place of the stored copies."""
        code = UserCode(limits=[Path(folder["origin"]) for folder in self.code.stored.values()])
        try:
            tree = map_code(map_code(self.config.model_dump(), self.code.original), code.adopt)
        except ConfigError as error:
            cause = error.problem.removesuffix(f" {PATH_RULE}")
            raise ConfigError(error.key, f"{cause} Put it back, or leave out --use-edits.") from error
        code.add_data_like(self.code)
        return replace(self, config=Config.model_validate(tree), code=code)

    def check_environment(self) -> None:
        """Refuse an environment whose spaces are no longer those that the stored run was trained on."""
        found, then = probe_env(self.config.env, self.code), self.interface.spaces
        now = found.spaces
        if found.mask_entry and not then.masked:  # A run of format 1 took that entry for a plain input.
            now = replace(now, masked=False)
        if found.joint != self.interface.joint:
            raise ConfigError("env.id", "the environment has changed: its action space is not the run's.")
        if _apart_from_storage(now) != _apart_from_storage(then):
            old, new = _described(then, now), _described(now, then)
            problem = f"the environment has changed: the run had {old}, and now it has {new}."
            raise ConfigError("env.id", problem)


def _described(spaces: Spaces, other: Spaces) -> str:
    """Name the fields in which `spaces` differ from `other`, with their values."""
    return ", ".join(f"{key}={value}" for key, value in vars(spaces).items() if value != getattr(other, key))


def _apart_from_storage(spaces: Spaces) -> Spaces:
    """Undo packing and float64, since a run of format 1 stores the same observations without them."""
    return replace(spaces.unpacked, dtype="float32") if spaces.dtype == "float64" else spaces.unpacked
