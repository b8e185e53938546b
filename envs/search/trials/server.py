"""The inside of a trial's worker, which reads its job and then runs one trial after another."""

from contextlib import suppress
from functools import partial
from pkgutil import resolve_name
from threading import Event

from ....core.errors import CutOff
from ....core.system.serving import Parent
from ....core.usercode.code import UserCode
from ..objectives.build import build_objective
from ..section.env import SearchEnv
from .outcomes import Order, attempt
from .pruning import Bars


def serve(parent: Parent) -> None:
    orders = parent.orders(stop := Event())
    job = next(orders)
    # Only a config needs the training code, whose import would double the start of every other objective.
    build = build_objective
    if job["builder"]:
        build = partial(resolve_name(job["builder"]), threads=job["threads"], seed=job["seed"])
    code = UserCode(job["code"])
    objective = build(SearchEnv.model_validate(job["env"]), code, stop)
    with suppress(CutOff):
        for params, bars in orders:
            parent.send("started")  # The objective is imported, and the trial's time now counts.
            outcome = attempt(objective, Order(params, Bars(*bars)))
            parent.send(outcome._replace(additions=code.additions()))
