"""A Ray head with a dashboard and a job server, for one user of this machine."""

import os
import secrets
import shlex
import shutil
import socket
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from filelock import BaseFileLock, FileLock

from wq_cluster.guard import guarded_home
from wq_cluster.processes import end_marked, marked, marking
from wq_cluster.session import ONE_MACHINE, ONE_MACHINE_STORE_BYTES, usable_cores
from wq_common.errors import WqError

_REAL_HOME = "WQ_REAL_HOME"
_LOG_TAIL_LINES = 15
# These would send the head or its clients elsewhere, or outrank its token.
_FOREIGN = ("RAY_ADDRESS", "RAY_AUTH_TOKEN")
_SWITCHES = ONE_MACHINE | {
    "RAY_START_HOOK": f"{__name__}.adjust_node",
    # `ray job stop` would otherwise kill a job 3 s after asking it to end.
    "RAY_JOB_STOP_WAIT_TIME_S": "30",
}
# Any free port will do for these, so that only the dashboard's can be taken.
_PORT_VARIABLES = ("AUTOSCALER_METRIC_PORT", "DASHBOARD_METRIC_PORT")
_PORT_OPTIONS = ("port", "dashboard-agent-listen-port", "min-worker-port", "max-worker-port")
# Ray's own list, and the run folders, which soon pass its limit of 100 MiB.
_NOT_UPLOADED = ".git,.venv,venv,__pycache__,/runs"


@dataclass(frozen=True)
class Head:
    """The head whose files are in `folder`, whether it is up or not."""

    folder: Path

    @classmethod
    def of_user(cls) -> Self:
        state = Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state")
        # Several machines may share a home folder.
        return cls(state.resolve() / "wq-lab" / socket.gethostname())

    @property
    def token_file(self) -> Path:
        return self.folder / "token"

    @property
    def env_file(self) -> Path:
        """A shell script that points `ray job` at this head. It names the token's file."""
        return self.folder / "env"

    @property
    def _temp_link(self) -> Path:
        """A link to a private folder for Ray's logs and sockets, whose paths must be short."""
        return self.folder / "temp"

    def up(self, port: int, cores: int | None = None) -> str:
        """Start the head, and return the dashboard's address."""
        address = f"http://127.0.0.1:{port}"
        with self._lock:
            if marked(self._mark):
                raise WqError(
                    f"a cluster is already up; `source {shlex.quote(str(self.env_file))}` to use "
                    "it, or end it with `wq cluster down`"
                )
            _free_port(port)
            self._clear()
            try:
                self._write_files(address)
                self._start(port, cores or usable_cores())
            except BaseException:
                self._clear()
                raise
        return address

    def down(self) -> None:
        """End the head and its jobs, and delete its token and logs."""
        with self._lock:
            was_up = bool(marked(self._mark))
            self._clear()
        if not was_up:
            raise WqError("no cluster is up")

    @property
    def _lock(self) -> BaseFileLock:
        return FileLock(self.folder.parent / f"{self.folder.name}.lock")

    @property
    def _mark(self) -> str:
        # Without the host's name, which can change while a head is up.
        return str(self.folder.parent)

    @property
    def _auth(self) -> dict[str, str]:
        return {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(self.token_file)}

    def _write_files(self, address: str) -> None:
        self.folder.mkdir(mode=0o700)
        self._temp_link.symlink_to(tempfile.mkdtemp(prefix="wq-"))
        self.token_file.touch(mode=0o600)
        self.token_file.write_text(secrets.token_hex(32))
        client = self._auth | {
            "RAY_API_SERVER_ADDRESS": address,
            "RAY_OVERRIDE_RUNTIME_ENV_DEFAULT_EXCLUDES": _NOT_UPLOADED,
        }
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in client.items())
        self.env_file.write_text(f"unset {' '.join(_FOREIGN)}\n{exports}")

    def _start(self, port: int, cores: int) -> None:
        options = dict.fromkeys(_PORT_OPTIONS, 0) | {
            "node-ip-address": "127.0.0.1",
            "dashboard-host": "127.0.0.1",
            "dashboard-port": port,
            "include-dashboard": "true",
            "num-cpus": cores,
            "object-store-memory": ONE_MACHINE_STORE_BYTES,
            # Jobs find their cluster through a file there, which any other head would overwrite.
            # Ray opens the folder to every user, so it lies inside the private one.
            "temp-dir": self._temp_link.readlink() / "ray",
        }
        variables = {name: value for name, value in os.environ.items() if name not in _FOREIGN}
        variables |= _SWITCHES | self._auth | {name: str(_free_port()) for name in _PORT_VARIABLES}
        variables |= marking(self._mark) | {
            _REAL_HOME: str(Path.home()),
            "HOME": guarded_home(self.folder),
            # A job's `python` is then this one, even if its environment was never activated.
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()]),
        }
        command = [self._plain_python(), "-P", "-m", "ray.scripts.scripts", "start", "--head"]
        with (self.folder / "start.log").open("w+") as log:
            started = subprocess.run(
                [*command, *(f"--{name}={value}" for name, value in options.items())],
                env=variables,
                cwd=Path.home(),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                check=False,
            )
            if started.returncode:
                log.seek(0)
                raise WqError("Ray did not start:\n" + "".join(log.readlines()[-_LOG_TAIL_LINES:]))

    def _plain_python(self) -> str:
        """Return this Python by a path that needs no quotes, which Ray leaves off for workers."""
        if shlex.quote(sys.executable) == sys.executable:
            return sys.executable
        programs, link = Path(sys.executable).parent, self._temp_link.readlink() / "python"
        link.symlink_to(programs.parent)
        return str(link / programs.name / Path(sys.executable).name)

    def _clear(self) -> None:
        end_marked(self._mark)
        if self._temp_link.is_symlink():
            shutil.rmtree(self._temp_link.readlink(), ignore_errors=True)
        shutil.rmtree(self.folder, ignore_errors=True)


def adjust_node(parameters: Any, head: bool) -> None:
    """Called by `ray start`, to set what it has no options for."""
    parameters.env_vars = {"HOME": os.environ[_REAL_HOME]}
    parameters.ray_client_server_port = None


def _free_port(port: int = 0) -> int:
    """Return this port if it is free, or by default any that is."""
    try:
        with socket.create_server(("127.0.0.1", port)) as server:
            return int(server.getsockname()[1])
    except OSError as error:
        reason = os.strerror(error.errno or 0).lower()
        raise WqError(f"cannot listen on port {port}: {reason}; choose another --port") from None
