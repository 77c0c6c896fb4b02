"""What keeps Ray from contacting outside hosts. Set the variables before Ray is imported."""

from pathlib import Path

EVERY_PROCESS = {
    "RAY_USAGE_STATS_ENABLED": "0",
    # With no URL scheme, the one report that Ray sends even when told not to opens no socket.
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    # Under `uv run`, Ray would upload the current folder and build a second environment.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
# Despite its name this applies to Linux too. It makes 127.0.0.1 the node's address.
LOOPBACK_ONLY = EVERY_PROCESS | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def guarded_home(folder: str | Path) -> str:
    """Make `folder` fit to be a head's HOME, and return it.

    Every head asks three cloud metadata addresses where it is running, whatever its usage switches
    say, unless this file is in its home folder.
    """
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")
    return str(folder)
