"""`wq cluster`, and jobs on its head through Ray's own command line. One head serves them all."""

import json
import os
import re
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import pytest
import requests
from playwright.sync_api import expect

import wq_lab
from tests.processes import free_port, marked_processes, spaced_python, wait_for
from tests.results.test_report import browser  # noqa: F401
from tests.support import VELOCITY, table, wq
from tests.tune_jobs.test_sweep import LOOPBACK
from wq_cluster.guard import LOOPBACK_ONLY
from wq_cluster.processes import end_marked, marking

ROOT = Path(__file__).parents[2]
SWEEP = """
task: WQ-Velocity-v0
trials: 1
envs: 4
iterations: 2
evaluation: {episodes: 2, every: 10}
set: {ppo.hidden: [8]}
"""
PROBE = """
import json, os
from wq_cluster.session import ray_session

def look():
    import wq_cluster.session, my_task, wq_results.store.run
    return os.environ["HOME"], my_task.NAME

with ray_session():
    import ray
    print(json.dumps([os.environ["HOME"], *ray.get(ray.remote(num_cpus=0)(look).remote())]))
"""


class User:
    """Someone with a home, and a project folder that is awkward to submit."""

    def __init__(self, folder):
        self.home, self.project = folder / "my home", folder / "my project"
        self.state = self.home / ".local/state/wq-lab" / socket.gethostname()
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.env = {name: value for name, value in os.environ.items() if name != "XDG_STATE_HOME"}
        self.env |= {"HOME": str(self.home), "WQ_TEST": str(self.home)}
        self.env |= {"RAY_metrics_report_interval_ms": "1000"}
        # The dashboard would look for these two on their usual ports.
        self.env |= {"RAY_GRAFANA_HOST": "DISABLED", "RAY_PROMETHEUS_HOST": self.url}
        # Left over from work with another cluster.
        self.env |= {"RAY_AUTH_MODE": "disabled", "RAY_AUTH_TOKEN": "t" * 64}
        for path in (self.state, self.project / "results", self.project / "runs"):
            path.mkdir(parents=True)
        # Left over from before a reboot.
        (self.state / "token").write_text("stale")
        (self.state / "temp").symlink_to(folder / "gone")
        wrong = "raise SystemExit('the wrong module was imported')"
        files = {"cluster.py": wrong, "results/__init__.py": wrong, "my_task.py": "NAME = 'mine'"}
        for name, text in (files | {"sweep.yaml": SWEEP, "probe.py": PROBE}).items():
            (self.project / name).write_text(text)
        with (self.project / "runs/large").open("wb") as file:
            file.truncate(200 * 2**20)

    def cluster(self, *arguments):
        python = spaced_python(self.home)
        return wq("cluster", *arguments, python=python, env=self.env, cwd=self.project)

    def ray_job(self, *arguments):
        ray = [Path(sys.executable).with_name("ray"), "job", *arguments]
        command = ["sh", "-c", '. "$0" && exec "$@"', self.state / "env", *ray]
        return subprocess.run(
            command, env=self.env, cwd=self.project, capture_output=True, text=True, check=False
        )

    def submit(self, name, *arguments):
        options = ["--no-wait", f"--submission-id={name}", "--working-dir=."]
        done = self.ray_job("submit", *options, "--", "python", *arguments)
        assert done.returncode == 0, done.stdout + done.stderr

    def sweep(self, name, out, *overrides):
        self.submit(name, "-m", "wq_lab", "sweep", "sweep.yaml", "--out", out, *overrides)

    @property
    def token(self):
        return (self.state / "token").read_text()

    def get(self, url):
        return requests.get(url, headers={"Authorization": f"Bearer {self.token}"}, timeout=60)

    def status(self, name):
        return self.get(f"{self.url}/api/jobs/{name}").json()["status"]

    def log(self, name, ending="SUCCEEDED"):
        """Wait for a job to end in this way, and return its log."""
        wait_for(lambda: self.status(name) not in ("PENDING", "RUNNING"), seconds=400)
        log = self.get(f"{self.url}/api/jobs/{name}/logs").json()["logs"]
        assert self.status(name) == ending, log
        return log

    def metrics_urls(self):
        groups = self.get(f"{self.url}/api/prometheus/sd").json()
        return [f"http://{target}/metrics" for group in groups for target in group["targets"]]

    def exported(self):
        """The names of the metrics that are tagged with a run."""
        text = "\n".join(self.get(url).text for url in self.metrics_urls())
        return set(re.findall(r"^(\w+)\{.*\brun=", text, re.MULTILINE))


@pytest.fixture(scope="module")
def user(tmp_path_factory):
    user = User(tmp_path_factory.mktemp("cluster"))
    try:
        user.up = user.cluster("up", "--port", user.port, "--cores", 2)
        assert user.up.returncode == 0, user.up.stderr
        yield user
    finally:
        user.cluster("down")


def charted():
    panels = json.loads((ROOT / "cluster/monitoring/grafana.json").read_text())["panels"]
    names = {re.search(r"ray_wq_\w+", panel["targets"][0]["expr"])[0] for panel in panels}
    assert len(names) == 4
    return names


def history(run):
    with suppress(FileNotFoundError, IndexError, AttributeError):
        return list(table(run, "trials").history.iloc[0])
    return []


def endless(user, name):
    """Submit the sweep that only a stop ends, and wait until it has stored more than it had."""
    run = user.project / "runs/endless"
    before = len(history(run))
    user.sweep(name, run, "--set=iterations=100000", "--set=seed=1")
    wait_for(lambda: len(history(run)) > before or user.status(name) == "FAILED", seconds=400)
    assert user.status(name) == "RUNNING", user.log(name)
    return run


@pytest.fixture(scope="module")
def two_jobs(user):
    """Submit two sweeps together, to too few cores for both. One is scraped, then stopped."""
    user.sweep("short", user.project / "runs/short")
    stopped = endless(user, "endless")
    # Gauges end with their job, so they are read here.
    wait_for(lambda: charted() <= user.exported())
    user.ray_job("stop", "--no-wait", "endless")
    user.log("short")
    return user.project / "runs/short", stopped


def test_the_head_listens_on_loopback_and_is_guarded(user):
    processes = marked_processes(str(user.home))
    sockets = [each for process in processes for each in process.net_connections()]
    assert user.port in {each.laddr.port for each in sockets}
    assert {each.laddr.ip for each in sockets} <= LOOPBACK
    (dashboard,) = [each for each in processes if each.cmdline()[1].endswith("/dashboard.py")]
    assert dashboard.environ().items() >= LOOPBACK_ONLY.items()
    assert Path(dashboard.environ()["HOME"], "ray_bootstrap_config.yaml").read_text() == "{}"


def test_a_request_without_the_token_is_refused(user):
    wait_for(user.metrics_urls)
    for url in (f"{user.url}/api/jobs/", *user.metrics_urls()):
        assert requests.get(url, timeout=60).status_code == 401
        assert user.get(url).status_code == 200
    job, stale = {"entrypoint": "true"}, {"Authorization": "Bearer stale"}
    assert requests.post(f"{user.url}/api/jobs/", json=job, timeout=60).status_code == 401
    assert (
        requests.post(f"{user.url}/api/jobs/", json=job, headers=stale, timeout=60).status_code
        == 403
    )


def test_a_second_up_and_a_taken_port_are_refused(user, tmp_path):
    token = user.token
    assert "already up" in user.cluster("up", "--port", free_port()).stderr
    other = User(tmp_path)
    assert (
        f"port {user.port}: address already in use"
        in other.cluster("up", "--port", user.port).stderr
    )
    nothing = other.cluster("down")
    assert (nothing.returncode, nothing.stderr) == (1, "wq: no cluster is up\n")
    assert not other.state.exists()
    assert (user.token, user.get(f"{user.url}/api/jobs/").status_code) == (token, 200)


def test_workers_get_the_users_home_and_modules_and_our_packages(user):
    user.submit("probe", "probe.py")
    assert json.dumps([str(user.home), str(user.home), "mine"]) in user.log("probe")


def test_two_jobs_share_the_cluster_and_keep_their_results_apart(user, two_jobs):
    short, stopped = two_jobs
    (winner,) = wq_lab.rank(short)
    assert winner.policy_name in user.ray_job("logs", "short").stdout
    assert "Traceback" not in user.log("endless", ending="STOPPED")
    assert set(table(short, "episodes").policy_id) == {winner.policy_id}
    assert winner.policy_id not in set(table(stopped, "episodes").policy_id)


def test_a_job_evaluates_on_actors_but_never_into_its_temporary_folder(user, two_jobs):
    short, out = two_jobs[0], user.project / "runs/again"
    evaluate = ["-m", "wq_lab", "evaluate", short / "best/policy.onnx", "--task", VELOCITY.name]
    evaluate += ["--suite=nominal", "--episodes=2", "--workers=2"]
    user.submit("lost", *evaluate, "--out=runs/again")
    user.submit("again", *evaluate, "--out", out)
    assert "absolute --out" in user.log("lost", ending="FAILED")
    user.log("again")
    assert wq_lab.rank(out)[0].score == pytest.approx(wq_lab.rank(short)[0].score)


def test_a_browser_with_the_token_sees_the_sweep_and_its_ranking(user, two_jobs, browser):  # noqa: F811
    page = browser.new_page(viewport={"width": 1500, "height": 1100})
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(f"{user.url}/#/jobs")
    dialog = page.get_by_role("dialog")
    dialog.locator("input").fill(user.token)
    dialog.get_by_role("button", name="Submit").click()
    row = page.get_by_role("row").filter(has=page.get_by_text("short", exact=True))
    expect(row).to_contain_text("SUCCEEDED", timeout=60_000)
    row.get_by_role("link").first.click()
    # The page holds only the lines in view.
    page.get_by_label("Keyword").fill("No trial")
    verdict = page.get_by_text(re.compile("No trial learned the task. The best policy, t000@2"))
    expect(verdict).to_be_attached(timeout=60_000)
    page.get_by_text("Actor Table").click()
    expect(page.get_by_text("short: pack 0").first).to_be_attached(timeout=60_000)
    page.screenshot(path=user.home / "dashboard.png", full_page=True)
    page.close()
    assert all(url.startswith((user.url, "data:")) for url in asked)


def test_the_token_is_in_one_private_file_and_nowhere_else(user, two_jobs):
    logs = (user.state / "temp").resolve()
    assert [path.stat().st_mode & 0o077 for path in (user.state / "token", logs)] == [0, 0]
    assert str(user.state / "token") in user.up.stdout
    assert user.token not in user.up.stdout + user.up.stderr
    files = [path for folder in (logs, user.home) for path in folder.rglob("*") if path.is_file()]
    assert [path.name for path in files if user.token.encode() in path.read_bytes()] == ["token"]
    for process in marked_processes(str(user.home)):
        with suppress(psutil.NoSuchProcess):
            assert user.token not in " ".join(process.cmdline())


def test_a_stopped_sweep_resumes_and_down_ends_it_and_nothing_else(user, two_jobs):
    user.log("endless", ending="STOPPED")
    before, logs = history(two_jobs[1]), (user.state / "temp").resolve()
    run = endless(user, "resumed")
    bystander = subprocess.Popen(["sleep", "600"], env=os.environ | {"HOME": str(user.home)})
    try:
        assert user.cluster("down").returncode == 0
        assert bystander.poll() is None
    finally:
        bystander.kill()
    assert marked_processes(str(user.home)) == []
    assert (user.state.exists(), logs.exists()) == (False, False)
    assert history(run)[: len(before)] == before
    assert table(run, "trials").resumes.tolist() == [1]


def test_orphans_that_ignore_sigterm_or_drop_the_mark_are_ended_too(tmp_path):
    script = "(trap '' TERM; env -u WQ_CLUSTER sleep 600; true) &"
    env = os.environ | marking(str(tmp_path)) | {"WQ_TEST": str(tmp_path)}
    subprocess.run(["sh", "-c", script], env=env, check=True)
    wait_for(lambda: "sleep" in [each.name() for each in marked_processes(str(tmp_path))])
    end_marked(str(tmp_path))
    assert marked_processes(str(tmp_path)) == []
