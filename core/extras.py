"""Optional packages."""

from collections.abc import Generator
from contextlib import contextmanager

from .errors import ConfigError


def how_to_get(extra: str) -> str:
    return f'the extra rlrun[{extra}]. In your clone of rlrun, run: pip install ".[{extra}]"'


@contextmanager
def needs_extra(extra: str, key: str, feature: str) -> Generator[None]:
    """Around the imports of an extra's packages. `key` is the config key or flag that asked for them."""
    try:
        yield
    except ModuleNotFoundError as error:
        problem = f"{feature} needs the package {error.name}, which comes with {how_to_get(extra)}"
        raise ConfigError(key, problem) from error
