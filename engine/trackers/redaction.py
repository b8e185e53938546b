"""Hiding the passwords and the paths among users' own keywords, which a policy file has to keep."""

import re
from os.path import basename, isabs
from typing import Any

_HIDDEN = "***"
_SECRET_WORDS = (
    r"passw|passphrase|secret|credential|cookie|authoriz|(?:api|access|private|account|licen[cs]e).?key|"
    r"token(?!s|iz)|(?<![a-z])(?:pwd|pass|auth|bearer|jwt)(?![a-z])"
)
_SECRET_KEY = re.compile(_SECRET_WORDS, re.IGNORECASE)
_SECRET_TEXTS = re.compile(
    r"(?<=://)[^/]*(?=@)|"  # The login of a URL.
    r"(?<=:///)/.*(?=/)|(?<=file://)/.*(?=/)",  # The folders in a file's URL.
    re.IGNORECASE,
)
_QUERY = re.compile(r"(://[^?\s]*\?)\S+")
"""A URL's query, in which a key may go by any name."""
_SETTING = re.compile(rf"((?:{_SECRET_WORDS})\w*\s*[=:]\s*).+", re.IGNORECASE | re.DOTALL)
"""A secret within a connection string, a header or a command. All that follows it may belong to it."""


def redacted(value: Any, is_own: bool = False, is_secret: bool = False) -> Any:
    """Return a config's tree as it may leave this machine. `is_own` says that `value` lies under `kwargs`."""
    if isinstance(value, dict):
        return {
            str(key): redacted(
                item, is_own or key == "kwargs", is_secret or bool(_SECRET_KEY.search(str(key)))
            )
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [redacted(item, is_own, is_secret) for item in value]
    if is_secret and type(value) in (str, int):
        return _HIDDEN
    if not isinstance(value, str):
        return value
    if isabs(value):  # noqa: PTH117
        return basename(value.rstrip("/"))  # noqa: PTH119
    text = _QUERY.sub(rf"\1{_HIDDEN}", _SECRET_TEXTS.sub(_HIDDEN, value))
    return _SETTING.sub(rf"\1{_HIDDEN}", text) if is_own else text
