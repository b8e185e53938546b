"""A search's objective outside its run: in a trial's own process, or for `rl eval`."""

from functools import partial

from ...session import HOST
from .tuned_config import objective_of

objective = partial(objective_of, host=HOST)
