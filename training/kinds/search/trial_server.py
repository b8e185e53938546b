"""The inside of a trial's process. It reads its job and then its orders, and answers, as lines of JSON."""

import json
import logging
import os
from contextlib import suppress
from queue import SimpleQueue
from threading import Event, Thread
from typing import Any

from ....core import global_random
from ....core.errors import CutOff
from ....core.processes import end_own_group
from ....core.servers import QUIT, STOP
from ...run_dir.spec import RunSpec
from ...session import HOST
from .objectives import build_objective
from .outcomes import Order, attempt
from .processes import STARTED


def serve(orders: int, answers: int) -> None:
    """Run trials until told to quit. The arguments are file descriptors."""
    inbox, stop, pipe = SimpleQueue[Any](), Event(), os.fdopen(answers, "w")
    Thread(target=_listen, args=(orders, inbox, stop), daemon=True).start()
    logging.getLogger("rlrun.core.user_code").disabled = True  # The search has said what code it runs.
    global_random.claim()
    job = inbox.get()
    setup = RunSpec.from_description(job["setup"], "the search")
    objective = build_objective(setup.config.search, setup.code, stop, HOST, threads=job["threads"])
    with suppress(CutOff):
        while (order := inbox.get()) != QUIT:
            print(json.dumps(STARTED), file=pipe, flush=True)
            print(json.dumps(attempt(objective, Order(*order))), file=pipe, flush=True)


def _listen(orders: int, inbox: SimpleQueue[Any], stop: Event) -> None:
    for order in map(json.loads, os.fdopen(orders, "rb")):
        stop.set() if order == STOP else inbox.put(order)
    end_own_group()  # The parent has died.
