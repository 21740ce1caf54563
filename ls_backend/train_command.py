from pathlib import Path
from typing import Annotated

import typer

from ls_backend.console import plain_errors


def train(
    data: Annotated[list[Path], typer.Argument(help="COCO files, or folders with an instances.json.")],
    out: Annotated[Path, typer.Option(help="The run's folder. A run that is there resumes.")] = Path("runs/default"),
    evidence_minutes: Annotated[float, typer.Option(min=0, help="Time for the evidence network.")] = 76,
    rnn_minutes: Annotated[float, typer.Option(min=0, help="Time for the recurrent decoder.")] = 5,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Train the polygon model."""
    from polysnap.training.run import train as run

    with plain_errors():
        weights = run(data, out, evidence_minutes, rnn_minutes, seed)
    typer.echo(f"Wrote {weights}. Set POLYSNAP_WEIGHTS to that file to serve it.")
