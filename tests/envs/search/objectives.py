"""An objective that a search's config names as a user would."""


def curve(params):
    for epoch in range(4):
        yield params["n"] + params.get("m", 0.5) + 1 / (1 + epoch)
