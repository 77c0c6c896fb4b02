import os
import shutil

import imageio.v3 as iio
import pytest
from playwright.sync_api import sync_playwright

from tests.synthetic_runs import add_episodes, add_policy, evaluation, new_run, robustness, sweep
from wq_common.errors import WqError
from wq_results.report.drawing import panel_grid, styled
from wq_results.report.page import save_survival_figure, write_report
from wq_results.report.sweeps import read_sweep
from wq_results.store.run import Run

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium")
    if chromium is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def show(browser):
    """Open a report as a file, and check that it is whole, silent and offline."""
    page = browser.new_page(viewport={"width": 1200, "height": 900})
    requests, complaints = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", complaints.append)

    def open_report(*folders):
        address = write_report(folders).as_uri()
        page.goto(address)
        assert [url for url in requests if not url.startswith("data:")] == [address]
        assert complaints == []
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 0)")
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
        assert "no prediction for hardware" in page.inner_text("header")
        return page

    yield open_report
    page.close()


def sections(page):
    return page.eval_on_selector_all("section", "all => all.map(section => section.id)")


def rows(page, section):
    cells = "all => all.map(row => [...row.cells].map(cell => cell.innerText))"
    return page.eval_on_selector_all(f"#{section} tbody tr", cells)


def test_one_policy_gets_only_a_leaderboard(tmp_path, show):
    page = show(evaluation(tmp_path, {"only": [0.9] * 32}))
    assert sections(page) == ["answers", "leaderboard"]
    [row] = rows(page, "leaderboard")
    assert row[:3] + row[5:7] == ["1", "only", "0.900", "100%", "89-100%"]


def test_robustness_report(tmp_path, show):
    page = show(robustness(tmp_path, 9, episodes=4))
    assert sections(page)[1:] == ["leaderboard", "breaking-points", "survival", "map", "metrics"]
    assert page.locator("#map td").count() == 9 * 70
    assert page.locator("#breaking-points td").count() == 9 * 13
    assert "[0.5 to 1.25]" in page.inner_text("#breaking-points")
    assert "rest on 4 episodes a rung" in page.inner_text("#breaking-points .notice")
    assert "braking: braking distance m" in page.inner_text("#metrics")


def test_sweep_report_finds_the_parameter_that_mattered(tmp_path, show):
    page = show(sweep(tmp_path, 30, checkpoints=4))
    assert sections(page)[1:] == ["leaderboard", "learning-1", "parameters-1", "trials-1"]
    first, *others = rows(page, "parameters-1")
    assert (first[0], first[-1]) == ("ppo.learning_rate", "best inside its range")
    # One in twenty idle keys has an interval that misses 0; `test_advice` holds that rate.
    assert len(others) == 4
    assert float(first[3]) > 0.2 > 0.02 > max(float(row[3]) for row in others)
    assert "20 finished, 10 pruned" in page.inner_text("#trials-1")


def test_a_small_sweep_claims_nothing_and_shows_its_failures(tmp_path, show):
    run = Run.open(sweep(tmp_path, 3))
    run.write_row("trials", "t9", {"trial_id": "t9", "state": "failed", "error": "<b>no memory"})
    page = show(tmp_path)
    assert "Too few trials" in page.inner_text("#parameters-1")
    assert rows(page, "trials-1")[-1][-1] == "<b>no memory"


def test_names_stay_text_and_trouble_is_flagged(tmp_path, show):
    name = '<img src="missing.png"> $x^$ & 策略'
    rung = {"scenario": '"><i>', "axis": "<u>$", "rung": 1, "severity": 1.0, "unit": "$"}
    with new_run(tmp_path) as run:
        for seed, (policy, count) in enumerate({name: 8, "_other": 4}.items()):
            add_policy(run, policy, recipe_id="r", train_seed=seed)
            add_episodes(run, policy, [0.9 - 0.1 * seed] * count)
            add_episodes(run, policy, [0.0] * 4, outcome="blew_up", **rung)
    page = show(tmp_path)
    assert rows(page, "leaderboard")[0][1] == f"{name}!"
    assert page.locator("img").count() == 1
    assert page.locator("#map td").all_inner_texts() == ["0.90", "0.00!", "0.80", "0.00!"]
    assert "seeds" in sections(page)
    assert "blew up in 8 episodes" in page.inner_text("header")
    assert "Left out 4 episodes" in page.inner_text("header")


def test_report_goes_where_it_is_told_and_is_reproducible(tmp_path):
    folder = sweep(tmp_path / "run", 2)
    default, chosen = write_report([folder]), write_report([folder], tmp_path / "new" / "r.html")
    assert default == folder / "report.html"
    assert default.read_bytes() == chosen.read_bytes()
    with pytest.raises(WqError, match="is not a report from wq-lab"):
        write_report([folder], tmp_path / "new")


def test_survival_figure_is_saved_as_png(tmp_path):
    path = save_survival_figure([robustness(tmp_path / "run", 2, axes=2)], tmp_path / "s.png")
    assert (iio.imread(path)[..., :3] == (0x00, 0x72, 0xB2)).all(axis=-1).sum() > 100
    with pytest.raises(WqError, match="no ladder"):
        save_survival_figure([evaluation(tmp_path / "plain", {"a": [1.0]})], path)


def test_curves_follow_every_checkpoint_to_the_trials_best(tmp_path):
    found = read_sweep(Run.open(sweep(tmp_path, 3)))
    for trial, curve in zip(found.trials, found.curves, strict=True):
        assert curve.iterations == [50, 100, 150, 200][: 2 if trial["state"] == "pruned" else 4]
        assert max(curve.scores) == pytest.approx(trial["best_score"])


def test_an_axis_label_fits_beside_the_long_ticks_of_close_scores():
    with styled():
        figure, (panel,) = panel_grid(1, columns=3, height_in=2.4)
        panel.set(ylim=(0.896, 0.899), yticks=[0.896, 0.8975], ylabel="best score")
        figure.draw_without_rendering()
        assert panel.yaxis.label.get_window_extent().x0 >= 0
