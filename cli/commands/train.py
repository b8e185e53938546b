"""`rl train`."""

from ..options import ClusterAddress, ConfigArgument, Debug, Json, Out, Overrides, Trust, with_cluster
from ..reports import report_training
from ..terminal.output import command
from ..terminal.watching import watching


def train(
    config: ConfigArgument,
    overrides: Overrides = None,
    out: Out = None,
    trust: Trust = False,
    json: Json = False,
    debug: Debug = False,
    cluster: ClusterAddress = None,
) -> None:
    """Train a config, and log it to TensorBoard."""
    with command(json, debug, trust) as output:
        from ... import training

        with watching(output) as hooks:
            result = training.train(config, with_cluster(overrides, cluster), out, **hooks)
        report_training(output, result)
