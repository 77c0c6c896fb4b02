"""Commands that start and end a local Ray head."""

import shlex
from typing import Annotated

import typer
from typer import Option

app = typer.Typer(help="A Ray head on this machine, for `ray job submit`.", no_args_is_help=True)


@app.command()
def up(
    port: Annotated[int, Option(min=1, max=65535, help="Of the dashboard and job server.")] = 8265,
    cores: Annotated[int | None, Option(min=1, help="For jobs. Default: all.")] = None,
) -> None:
    """Start a head with a dashboard and a job server, on loopback, behind a token."""
    from wq_cluster.head import Head

    head = Head.of_user()
    print(f"Dashboard: {head.up(port, cores)}")
    print(f"It asks for the token in {head.token_file}")
    print("\nTo submit a job:")
    print(f"  source {shlex.quote(str(head.env_file))}")
    print('  ray job submit --working-dir . -- python -m wq_lab sweep NAME --out "$PWD/runs/NAME"')


@app.command()
def down() -> None:
    """End the head that `up` started, and its jobs. Their run folders stay, and can be resumed."""
    from wq_cluster.head import Head

    Head.of_user().down()
    print("The cluster is down.")
