"""A config that lies in a run's folder, which somebody else may have made, and the code that it names."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from os.path import isfile, realpath
from pathlib import Path

from ..core.config.fields import split_code
from ..core.config.loader import ConfigLayer, Sources, code_references, map_code
from ..core.config.schema import Config
from ..core.errors import InputError
from ..core.usercode import trust
from ..core.usercode.code import UserCode
from ..core.usercode.scan import python_files, root_of
from ..core.usercode.stored import checksum, copies_in, digest
from ..engine.kind import programs_of
from ..engine.storage.claims import installed_references, program_claims, tracker_programs
from ..engine.storage.folder import RECORD, RunFolder
from ..engine.storage.spec import RunSpec


def with_stored_code(given: Config, layers: Sequence[ConfigLayer], code: UserCode) -> Config:
    """Refuse a run's config that the user does not trust, and make it name that run's code as stored.

    The stored code goes into `code`. Unlike the files in the run's folder, it can find uncopied data.
    """
    for theirs in _stored_stacks(layers):
        source, tree = theirs.layers[-1].source, theirs.given()
        run = Path(realpath(Path(source).parent))
        record = RunFolder(run).read_record() if isfile(run / RECORD) else None  # noqa: PTH113 (never raises)
        spec = RunSpec.from_description(record["setup"], source) if record else None
        programs = installed_references(tree)
        alone = given
        with suppress(InputError):  # A config that cannot be loaded by itself is judged with its overrides.
            alone = theirs.validate()
        programs += [*programs_of(alone), *tracker_programs(alone)]
        claims = program_claims(programs, spec.own_packages() if spec else ())
        files = {Path(split_code(reference)[0]) for reference in code_references(tree)}
        if spec and files:
            claims |= trust.admit(spec.code.stored, run, spec.is_older)
            files -= _originals(spec.code)
            names_copies = files & _copies(run, spec.code)  # A search's best_config.yaml names the originals.
            if names_copies and not code.stored and _copies_are_whole(run, spec.code):
                code.stored |= spec.code.stored
                given, files = _naming_stored(given, run, code), files - _copies(run, code)
            elif names_copies:
                _refuse_missing_data(run, spec.code)
        for file in files:
            claims |= _file_claims(file, code)
        trust.require(source, claims)
    return given


def _stored_stacks(layers: Sequence[ConfigLayer]) -> Iterator[Sources]:
    """Yield each config file that lies in a run's folder, with all that it extends."""
    for number, layer in enumerate(layers):
        yield from _stored_stacks(layer.within)
        if isfile(layer.source) and RunFolder(Path(layer.source).parent).is_run():  # noqa: PTH113
            yield Sources("", list(layers[: number + 1]))


def _originals(code: UserCode) -> set[Path]:
    folders = (folder for folder in code.stored.values() if not folder.get("is_foreign"))
    return {Path(folder["origin"], name) for folder in folders for name in folder["files"]}


def _copies(run: Path, code: UserCode) -> set[Path]:
    return {run / label / name for label, folder in code.stored.items() for name in folder["files"]}


def _copies_are_whole(run: Path, code: UserCode) -> bool:
    """Whether the files in the run's folder are still those that it stored. A missing one is no edit."""
    return all(
        checksum(run / label / name) in (None, digest(content))
        for label, folder in code.stored.items()
        for name, content in copies_in(folder).items()
    )


def _naming_stored(config: Config, run: Path, code: UserCode) -> Config:
    def stored(_: str, text: str) -> str:
        inner = Path(text).relative_to(run) if Path(text).is_relative_to(run) else None
        return inner.as_posix() if inner and inner.parts[0] in code.stored else text

    tree = map_code(config.model_dump(), stored)
    return Config.model_validate(tree | {"files": [stored("", path) for path in config.files]})


def _refuse_missing_data(run: Path, code: UserCode) -> None:
    for label, folder in code.stored.items():
        for path in map(Path, folder["checksums"] | folder["unread"]):
            if path.is_relative_to(folder["origin"]):
                wanted = run / label / path.relative_to(folder["origin"])
                if not wanted.exists():
                    raise InputError(
                        f"the code in {run / label} has been edited, and no copy of {path} lies beside it. "
                        f"Put one at {wanted}, or edit the originals and train those."
                    )


def _file_claims(file: Path, code: UserCode) -> dict[str, str]:
    if not isfile(file):  # noqa: PTH113 (Adopting it says so.)
        return {}
    root = root_of(file, code.limits)
    sources = {source.relative_to(root).as_posix(): source for source in python_files(file, root)}
    claims = {trust.copy_claim(name, source.read_bytes()): str(source) for name, source in sources.items()}
    return claims | {trust.folder_claim(root): f"the other files in {root}"}
