"""Writes decisions.csv: a year of weekly care for 400 pumps, whose fitters often ignore their rule."""

import csv
from datetime import date, timedelta
from pathlib import Path
from random import Random

COSTS = {"nothing": 0, "grease": 1, "replace seal": 6}
rng = Random(0)

with Path(__file__).with_name("decisions.csv").open("w", newline="") as file:
    table = csv.writer(file)
    table.writerow(["pump", "week", "vibration", "water", "care", "p", "profit", "failed"])
    for pump in range(400):
        vibration, water = rng.uniform(0, 3), rng.choice(["clean", "sandy"])
        for week in range(52):
            usual = "replace seal" if vibration > 8 else "nothing"
            care = usual if rng.random() < 0.4 else rng.choice(list(COSTS))
            after = {"nothing": vibration, "grease": 0.7 * vibration, "replace seal": 0}[care]
            profit, failed = 6 - 0.5 * after - COSTS[care], rng.random() < 0.001 * after**2
            day, p = date(2025, 1, 6) + timedelta(weeks=week), 0.6 if care == usual else 0.2
            table.writerow([pump, day, round(vibration, 2), water, care, p, round(profit, 2), failed])
            if failed:
                break
            vibration = after + rng.uniform(0, 2 if water == "sandy" else 1)
