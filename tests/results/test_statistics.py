import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from wq_results.ranking.statistics import (
    episode_weights,
    estimate,
    kendall_tau,
    paired_difference,
    worst_tenth,
)

REPEATS = 2000


def alone(values):
    return np.asarray(values, dtype=float), np.zeros(len(values), dtype=np.intp)


# Per scenario: episodes, the mean score when upright, and the chance of a fall, which scores 0.
SHAPES = {
    "steady, 2% falls, 32 episodes": ([32], [0.9], [0.02]),
    "steady, 10% falls, 32 episodes": ([32], [0.9], [0.1]),
    "steady, 2% falls, 512 episodes": ([512], [0.9], [0.02]),
    "bimodal, 32 episodes": ([32], [0.85], [0.5]),
    "bimodal, 256 episodes": ([256], [0.85], [0.4]),
    "70 scenarios of 16": ([16] * 70, np.linspace(0.9, 0.5, 70), np.linspace(0, 1, 70) ** 3),
    "70 scenarios of 2": ([2] * 70, np.linspace(0.9, 0.5, 70), np.linspace(0, 1, 70) ** 3),
    "10 unequal scenarios": ([8, 64] * 5, np.linspace(0.9, 0.4, 10), [0.1, 0.02] * 5),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_intervals_cover_about_95_percent(shape):
    counts, levels, fall_rates = map(np.asarray, SHAPES[shape])
    scenario = np.repeat(np.arange(len(counts)), counts)
    rng = np.random.default_rng(0)
    size = (REPEATS, len(scenario))
    upright = rng.beta(200 * levels[scenario], 200 * (1 - levels[scenario]), size)
    scores = upright * (rng.random(size) >= fall_rates[scenario])
    truth = np.mean(levels * (1 - fall_rates))

    means, lows, highs = np.array([list(vars(estimate(s, scenario)).values()) for s in scores]).T

    covered = np.mean((lows <= truth) & (truth <= highs))
    # No interval of fixed width that covers 95% is narrower than the means' own spread.
    excess = np.mean(highs - lows) / (2 * 1.96 * means.std())
    print(f"\n{shape}: covers {covered:.1%}, width {np.mean(highs - lows):.3f} ({excess:.2f}x)")
    assert covered >= 0.94
    assert np.mean(highs < truth) <= 0.035
    assert np.mean(lows > truth) <= 0.035
    assert excess < (1.2 if counts.sum() >= 256 and np.ptp(counts) == 0 else 1.9)


@pytest.mark.parametrize("count", [4, 32, 500])
def test_survival_interval_is_close_to_clopper_pearson(count):
    for survivors in np.linspace(0, count, 5, dtype=int):
        ours = estimate(*alone(np.arange(count) < survivors))
        exact = stats.binomtest(survivors, count).proportion_ci()
        assert (ours.low, ours.high) == pytest.approx(tuple(exact), abs=0.15 / count)


def test_32_of_32_allows_for_unseen_falls():
    assert estimate(*alone([1] * 32)).low == pytest.approx(0.025 ** (1 / 32), abs=0.002)
    assert estimate(*alone([0.9] * 32)).low == pytest.approx(0.9 * 0.025 ** (1 / 32), abs=0.002)


@given(st.lists(st.lists(st.floats(0, 1), min_size=1, max_size=9), min_size=1, max_size=5))
def test_interval_holds_the_mean_has_width_and_mirrors(scenarios):
    values = np.concatenate(scenarios)
    scenario = np.repeat(np.arange(len(scenarios)), list(map(len, scenarios)))
    result, mirrored = estimate(values, scenario), estimate(1 - values, scenario)
    assert 0 <= result.low <= result.mean <= result.high <= 1
    assert result.high - result.low > 0.01
    assert result.mean == pytest.approx(np.mean([np.mean(s) for s in scenarios]))
    assert mirrored.low == pytest.approx(1 - result.high, abs=1e-6)


@pytest.mark.parametrize("value", [0, 5e-324, 1e-160, 1e-110, 1])
def test_extreme_scores_give_a_finite_interval(value):
    result = estimate(*alone([value] * 8))
    assert 0 <= result.low < result.high <= 1


def test_differences_between_scenarios_are_not_noise():
    values, scenario = np.repeat([0.1, 0.9], 200), np.repeat([0, 1], 200)
    split, lumped = estimate(values, scenario), estimate(*alone(values))
    assert split.high - split.low < (lumped.high - lumped.low) / 4


def test_pairing_separates_policies_whose_intervals_overlap():
    base, scenario = alone(np.random.default_rng(0).uniform(0, 0.95, 400))
    assert estimate(base + 0.02, scenario).low < estimate(base, scenario).high
    assert paired_difference(base + 0.02, base, scenario).low > 0


def test_equal_policies_are_seldom_told_apart():
    scores = 0.9 * (np.random.default_rng(0).random((REPEATS, 2, 64)) > 0.2)
    gaps = [paired_difference(a, b, np.zeros(64, dtype=np.intp)) for a, b in scores]
    assert np.mean([gap.low > 0 or gap.high < 0 for gap in gaps]) <= 0.05


def test_worst_tenth_splits_an_episode_at_the_boundary():
    values, scenario = alone([0.0, 0.6] + [1.0] * 13)
    assert worst_tenth(values, episode_weights(scenario)) == pytest.approx(0.6 * 0.5 / 1.5)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5)), min_size=2, max_size=12))
def test_kendall_tau_matches_scipy(pairs):
    first, second = np.array(pairs, dtype=float).T
    expected = stats.kendalltau(first, second).statistic
    assert kendall_tau(first, second) == (None if np.isnan(expected) else pytest.approx(expected))
