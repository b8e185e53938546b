"""The record of what this user has trained or trusted, which decides whether a stored file may run its code.

A *claim* is a line of text for one thing that may run, such as a file's name and checksum. The record holds
a digest of each. It goes by content, since a file's owner and place prove nothing once it is downloaded.
"""

import hashlib
import logging
import os
from collections.abc import Generator, Iterable, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from os.path import isfile, realpath
from pathlib import Path

from platformdirs import user_state_path

from ..errors import InputError
from ..wording import listed
from .stored import StoredFolder, copies_in, differing, relocate

log = logging.getLogger(__name__)

_is_given: ContextVar[bool] = ContextVar("trust", default=False)


@contextmanager
def trusting(trust: bool) -> Generator[None]:
    """With `trust`, allow and remember the code of each stored file that is opened within."""
    token = _is_given.set(trust or _is_given.get())
    try:
        yield
    finally:
        _is_given.reset(token)


def is_given() -> bool:
    return _is_given.get()


def record_path() -> Path:
    return user_state_path("rlrun", appauthor=False) / "trusted"


@cache
def _known(record: Path) -> set[str]:
    """Return the digests that this process knows to be in a record."""
    return set()


def _digest(claim: str) -> str:
    return hashlib.sha256(claim.encode(errors="surrogatepass")).hexdigest()


def unknown(claims: Iterable[str]) -> list[str]:
    """Return the claims that the record lacks."""
    known, digests = _known(record := record_path()), {claim: _digest(claim) for claim in claims}
    if not known.issuperset(digests.values()):
        with suppress(OSError):
            known.update(record.read_text("ascii", "replace").split())
    return [claim for claim, digest in digests.items() if digest not in known]


def remember(claims: Iterable[str]) -> None:
    known = _known(record := record_path())
    claims = list(claims) if known else unknown(claims)  # Reading it once keeps most repeats out.
    if new := {*map(_digest, claims)} - known:
        known |= new
        try:
            record.parent.mkdir(0o700, parents=True, exist_ok=True)
            with record.open("ab", buffering=0) as file:  # One write, which others' appends do not split.
                file.write("".join(f"\n{digest}" for digest in new).encode())
        except OSError as error:
            _say_unwritable(record, error.strerror)


@cache
def _say_unwritable(record: Path, cause: str) -> None:
    log.warning(
        "Cannot write %s: %s. This code will need --trust each time that it is opened.", record, cause
    )


def require(source: str | Path, claims: Mapping[str, str]) -> None:
    """Refuse a stored file that makes a claim which the record lacks. The values name them for the user."""
    if is_given():
        remember(claims)
    elif names := [*dict.fromkeys(claims[claim] for claim in unknown(claims))]:
        raise InputError(
            f"{source} would run what you have not trained or trusted before: {listed(names, 10)}. That can "
            "do whatever a script can. If you trust its author, add --trust (trust=True in Python) once."
        )


def folder_claim(folder: str | Path) -> str:
    return f"folder {os.fspath(folder)}"


def copy_claim(name: str, content: bytes) -> str:
    return f"copy {name} {hashlib.sha256(content).hexdigest()}"


def _copy_claims(label: str, stored: StoredFolder) -> dict[str, str]:
    """Return the claims of a stored folder. Data counts too, since code may unpickle or import it."""
    return {copy_claim(name, content): f"{label}/{name}" for name, content in copies_in(stored).items()}


def own_claims(folders: Mapping[str, StoredFolder]) -> list[str]:
    """Return the claims of code that this user is about to train."""
    copies = [claim for folder in folders.values() for claim in _copy_claims("", folder)]
    return copies + [folder_claim(each["origin"]) for each in folders.values() if not each.get("is_foreign")]


def admit(folders: Mapping[str, StoredFolder], place: Path, is_older: bool) -> dict[str, str]:
    """Find the originals of code that is stored at `place`, and return the claims that need trust.

    An older release kept no record of trust. There, code that equals its originals is the user's own.
    """
    claims = {}
    for label, folder in folders.items():
        origin = folder["origin"]
        is_elsewhere = realpath(origin) == origin and not Path(origin).is_relative_to(place)
        if is_older and is_elsewhere and not differing(folder):
            continue
        claims |= _copy_claims(label, folder)
        was_trusted = not unknown([folder_claim(origin)])
        relocate(folder, place)
        claim = folder_claim(folder["origin"])
        if was_trusted or not unknown([claim]):
            continue
        if is_given() or any(map(isfile, folder["checksums"] | folder["unread"])):
            claims[claim] = f"the other files in {folder['origin']}"
        else:
            folder["is_foreign"] = True
    return claims
