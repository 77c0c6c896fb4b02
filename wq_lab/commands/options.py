"""Options that several commands take."""

from typing import Annotated, Any

from typer import Argument, Option

from wq_common.errors import WqError, blaming

OUT_HELP = "The run folder or s3:// URI. The same command again resumes it."
Out = Annotated[str, Option(help=OUT_HELP)]
Sim = Annotated[str | None, Option(help="mujoco, or Isaac Lab's newton, physx or isaacsim.")]
Device = Annotated[str | None, Option(help="cpu or cuda. Isaac Lab defaults to cuda.")]
Set = Annotated[
    list[str] | None,
    Option("--set", metavar="KEY=VALUE", help="Override a key; `wq tasks TASK` lists them."),
]
Policies = Annotated[list[str], Argument(help="Policy files, or folders of them.")]
Folder = Annotated[str, Argument(help="A run folder or s3:// URI.")]
Folders = Annotated[list[str], Argument(help="Run folders or s3:// URIs.")]
Task = Annotated[str, Option(help="A name from `wq tasks`, or a task file.")]
Suite = Annotated[str, Option(help="nominal, robustness, another from `wq tasks`, or a file.")]
Episodes = Annotated[int | None, Option(help="Per scenario. The suite sets the default.")]
Workers = Annotated[int | None, Option(help="Evaluator processes. Default: as many as pay.")]


def parse_overrides(overrides: list[str] | None) -> dict[str, Any]:
    from wq_common.yaml_reader import parse_yaml

    values = {}
    for override in overrides or []:
        key, _, text = override.partition("=")
        if not text.strip():
            raise WqError(f"--set takes KEY=VALUE, got {override!r}")
        with blaming(f"--set {key}"):
            values[key.strip()] = parse_yaml(text)
    return values
