"""A run's config, code and spaces. Every stored file carries them, so that each opens without the others."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from os.path import isabs, isdir, realpath
from pathlib import Path
from typing import TYPE_CHECKING

from ...core.config.fields import is_user_code
from ...core.config.loader import Overrides, code_references, config_text, map_code, stored_sources
from ...core.config.schema import Config
from ...core.errors import ConfigError, InputError
from ...core.spaces.interface import Interface
from ...core.types import Spaces, State
from ...core.usercode import trust
from ...core.usercode.code import PATH_RULE, UserCode
from ...core.usercode.edits import Edits, edited_files, new_checksums, require_same_data
from ...core.usercode.packages import package_checksums
from ...core.usercode.stored import checksum
from .claims import program_claims, uncopied_code
from .files import FORMAT

if TYPE_CHECKING:
    from ..datasets.dataset import Dataset


def stored_config(stored: State, source: str, overrides: Overrides = ()) -> Config:
    """Read the config of a stored `RunSpec`. Every reader of a stored config comes through here."""
    return stored_sources(stored["config"], source, overrides).validate()


def packages_of(config: Config) -> dict[str, str]:
    """Return a checksum of each editable package and each script that the config runs, and no run copies."""
    scripts = {path.name: found for path in config.env.uncopied_files() if (found := checksum(path))}
    references = code_references(config.model_dump(), lambda text: not is_user_code(text))
    return package_checksums(references) | scripts


def adopted(config: Config, code: UserCode) -> Config:
    """Add to `code` the files that a config names by absolute paths, and name them as stored."""
    code.shared_paths = [Path(path) for path in config.files if isabs(path)]  # noqa: PTH117
    tree = map_code(config.model_dump(), code.adopt)
    files = [code.share(path) for path in config.files]
    code.note_named(_keyword_texts(tree))
    return Config.model_validate(tree | {"files": files})


def _keyword_texts(value: object, is_keyword: bool = False) -> list[str]:
    """Return each text under a `kwargs` key of a config."""
    if isinstance(value, dict):
        return [
            text
            for key, item in value.items()
            for text in _keyword_texts(item, is_keyword or key == "kwargs")
        ]
    if isinstance(value, list | tuple):
        return [text for item in value for text in _keyword_texts(item, is_keyword)]
    return [value] if is_keyword and isinstance(value, str) else []


def with_originals(config: Config, code: UserCode) -> Config:
    """Undo `adopted`, so that the config names the user's own files."""
    tree = map_code(config.model_dump(), code.original)
    return Config.model_validate(tree | {"files": [code.original("files", path) for path in config.files]})


@dataclass(frozen=True)
class RunSpec:
    config: Config
    code: UserCode
    interface: Interface
    files: dict[str, str] = field(default_factory=dict)
    """Other text that the config refers to, by its name in the run's folder."""
    changes: list[State] = field(default_factory=list)
    """What was changed on resuming, oldest first: its `step`, the new `values` and those `before`, by key."""
    packages: dict[str, str] = field(default_factory=dict)
    """What `packages_of` found, and the checksums of an environment that was handed over in Python."""
    dataset: str | None = None
    """The checksum of `buffer.dataset`, which is not copied either."""
    is_older: bool = field(default=False, compare=False)
    """Whether it was read from format 3 or before, whose releases kept no record of trust."""
    checked_dataset: "Dataset | None" = field(default=None, compare=False, repr=False)
    """The data set as planning decoded it, so that a new run need not again. It is never stored."""

    @cached_property
    def config_text(self) -> str:
        return config_text(self.config)

    def describe(self) -> State:
        return {
            "format": FORMAT,
            "config": self.config_text,
            "code": self.code.describe(),
            **self.interface.describe(),
            "files": self.files,
            "changes": self.changes,
            "packages": self.packages,
            "dataset": self.dataset,
        }

    @classmethod
    def from_description(cls, stored: State, source: str, overrides: Overrides = ()) -> "RunSpec":
        return cls(
            stored_config(stored, source, overrides),
            UserCode.from_description(stored["code"]),
            Interface.from_description(stored),
            stored["files"],
            stored["changes"],
            stored["packages"],
            stored["dataset"],
            is_older=stored["format"] < 4,
        )

    def require_trust(self, source: Path, programs: Iterable[str] = ()) -> None:
        """Refuse a stored run, or a file of one, that would run code which the user does not trust.

        `programs` are what its kind of environment runs besides the code that the config names.
        """
        claims = trust.admit(self.code.stored, Path(realpath(source)), self.is_older)
        claims |= program_claims([*uncopied_code(self.config), *programs], self.own_packages())
        trust.require(source, claims)

    def claims(self, programs: Iterable[str]) -> list[str]:
        """Return what the record of trust is to hold once this user trains the run."""
        return [
            *trust.own_claims(self.code.stored),
            *program_claims([*uncopied_code(self.config), *programs]),
        ]

    def own_packages(self) -> set[str]:
        """Name the packages that need no trust: those of an older run that are as they were."""
        now = packages_of(self.config) if self.is_older and self.packages else {}
        return {name for name, then in self.packages.items() if now.get(name) == then}

    def edits(self) -> Edits:
        """Return each file and package that has changed. A package's name ends in a slash."""
        packages = {f"{name}/": pair for name, pair in self._edited_packages().items()}
        return edited_files(self.code.stored) | packages

    def _edited_packages(self) -> Edits:
        now = packages_of(self.config) if self.packages else {}
        now |= self.code.given.checksums if self.code.given else {}
        return {
            name: (then, now[name]) for name, then in self.packages.items() if now.get(name, then) != then
        }

    def require_unchanged(self) -> None:
        """Refuse a package or data that has changed, and for which no copy can stand in."""
        self.require_same_packages()
        require_same_data(self.code.stored)

    def require_same_packages(self) -> None:
        for name in self._edited_packages():
            if self.code.given and name in self.code.given.checksums:
                raise InputError(
                    f"env= is not the environment that the run was trained on: {name} differs. "
                    "Give that one, or to go on with this one, add use_edits=True."
                )
            raise InputError(
                f"{name} has changed since the run was trained, and the run holds no copy of it. "
                "Put it back, or add --use-edits."
            )

    def with_edits(self) -> "RunSpec":
        """Return this run with its code, data and packages as they are now, in place of what it stored."""
        now = {name: found for name, (_, found) in self._edited_packages().items()}
        spec, folders = replace(self, packages=self.packages | now), self.code.stored.values()
        if not edited_files(self.code.stored):
            return spec
        is_gone = not any(isdir(folder["origin"]) for folder in folders)  # noqa: PTH112
        if is_gone and (additions := new_checksums(self.code.stored)):
            self.code.merge(additions)
            return spec  # The project is gone, so its copies go on with the data as it is.
        foreign = filter(isdir, (folder["origin"] for folder in folders if folder.get("is_foreign")))
        trust.require("--use-edits", {trust.folder_claim(path): f"the files in {path}" for path in foreign})
        code = UserCode(limits=[Path(folder["origin"]) for folder in folders])
        try:
            config = adopted(with_originals(self.config, self.code), code)
        except ConfigError as error:
            cause = error.problem.removesuffix(f" {PATH_RULE}")
            raise ConfigError(error.key, f"{cause} Put it back, or leave out --use-edits.") from error
        code.add_data_like(self.code)
        code.given = self.code.given
        return replace(spec, config=config, code=code)

    def require_interface(self, found: Interface) -> None:
        """Refuse an environment whose spaces are no longer those that the stored run was trained on."""
        found = found.with_actions_like(self.interface)
        now, then = found.spaces, self.interface.spaces
        if found.mask_entry and not then.masked:  # A run of format 1 took that entry for a plain input.
            now = replace(now, masked=False)
        if found.action_codec != self.interface.action_codec:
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
