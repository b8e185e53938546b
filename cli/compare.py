"""`rl compare`."""

import typer

app = typer.Typer()
