"""The inside of a trial's process. It reads its job and then its orders, and answers, as lines of JSON."""

import json
import logging
import os
from contextlib import suppress
from functools import partial
from pkgutil import resolve_name
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from ....core.errors import CutOff
from ....core.system.processes import end_own_group
from ....core.system.servers import QUIT, STOP
from ....core.usercode import global_random
from ....core.usercode.code import UserCode
from ..objectives.build import build_objective
from ..section.env import SearchEnv
from .outcomes import Order, attempt
from .processes import STARTED
from .pruning import Bars


def serve(orders: int, answers: int) -> None:
    """Run trials until told to quit. The arguments are file descriptors."""
    inbox, stop, pipe = SimpleQueue[Any](), Event(), os.fdopen(answers, "w")
    Thread(target=_listen, args=(orders, inbox, stop), daemon=True).start()
    logging.getLogger("rlrun.core.usercode.code").disabled = True  # The search has spoken of any edit.
    global_random.claim()
    job = inbox.get()
    # Only a config needs the training code, whose import would double the start of every other objective.
    build = build_objective
    if job["builder"]:
        build = partial(resolve_name(job["builder"]), threads=job["threads"], seed=job["seed"])
    code = UserCode(job["code"])
    objective = build(SearchEnv.model_validate(job["env"]), code, stop)
    with suppress(CutOff):
        while (order := inbox.get()) != QUIT:
            params, bars = order
            print(json.dumps(STARTED), file=pipe, flush=True)
            outcome = attempt(objective, Order(params, Bars(*bars)))
            print(json.dumps(outcome._replace(additions=code.additions())), file=pipe, flush=True)


def _listen(orders: int, inbox: SimpleQueue[Any], stop: Event) -> None:
    for order in map(json.loads, os.fdopen(orders, "rb")):
        stop.set() if order == STOP else inbox.put(order)
    end_own_group()  # The parent has died.
