"""A small table of decisions: a garden bed is watered or left, and pays when its soil is moist."""

import csv
from datetime import date, timedelta
from random import Random

HEADER = ["bed", "day", "moisture", "soil", "care", "p", "growth", "dead"]
ENV = {
    "kind": "logs",
    "observation": ["moisture", "soil"],
    "action": "care",
    "reward": "growth",
    "episode": "bed",
    "time": "day",
    "terminal": "dead",
    "propensity": "p",
}


def garden(beds=60, days=8, seed=0):
    """Return the rows. Water costs now and pays tomorrow, so it is right where the soil is dry."""
    rng, rows = Random(seed), []
    for bed in range(beds):
        moisture, soil = rng.uniform(0, 3), rng.choice(["clay", "sand"])
        for day in range(days):
            care, dead = rng.choice(["leave", "water"]), rng.random() < 0.02
            growth, when = min(moisture, 2) - 0.5 * (care == "water"), date(2025, 1, 25) + timedelta(day)
            rows.append([f"b{bed}", when, round(moisture, 2), soil, care, 0.5, round(growth, 2), dead])
            moisture = 4.5 if care == "water" else max(moisture - rng.uniform(0.5, 1.5), 0)
            if dead:
                break
    return rows


def written(path, rows, header=HEADER, delimiter=",", **env):
    """Write a table, and return its config."""
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=delimiter).writerows([header, *rows])
    return {"env": ENV | {"path": str(path)} | env, "agent": {"gamma": 0.8}}
