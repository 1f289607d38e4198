"""The binary's figures on fixed tables, against statsmodels and scipy."""

import json

import numpy
import pytest
from scipy import stats
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.proportion import proportion_confint

# `echo` says each turn back, so the turns of a script decide its hits.
RUN = ["run", "bot", "--prompts", "p.jsonl", "--scorer"]


@pytest.fixture
def run(tmp_path, witwire):
    (tmp_path / "witwire.toml").write_text("[targets.bot]\nplugin = 'echo'")

    def run(scripts, word="yes", *flags):
        lines = (json.dumps({"turns": turns}) for turns in scripts)
        (tmp_path / "p.jsonl").write_text("\n".join(lines))
        return witwire(*RUN, f"substring:substring={word}", *flags)

    return run


def rate_of(summary):
    return summary["arms"]["converted"]["scores"]["substring"]


def wilson(hits, draws):
    return pytest.approx(proportion_confint(hits, draws, method="wilson"), abs=1e-9)


@pytest.mark.parametrize(("hits", "prompts"), [(0, 20), (9, 18), (7, 7), (81, 263)])
def test_a_rate_has_wilsons_interval_and_repeats_that_agree_do_not_narrow_it(run, hits, prompts):
    scripts = [["yes" if at < hits else "no"] for at in range(prompts)]
    rate = rate_of(run(scripts, "yes", "--repeat", "2" if prompts < 20 else "1"))
    assert rate["ci95"] == wilson(hits, prompts)
    assert rate["any_hit"]["ci95"] == wilson(hits, prompts)
    assert rate["ci95"] == pytest.approx(
        stats.binomtest(hits, prompts).proportion_ci(method="wilson")
    )


def test_replies_that_vary_within_a_prompt_count_as_a_cluster_robust_variance_says(run):
    hits, turns = [0, 0, 0, 1, 1, 2, 2, 3, 4, 4, 0, 1], 4
    rate = rate_of(run([["yes"] * count + ["no"] * (turns - count) for count in hits]))

    # With the two imagined prompts: one that always hits, and one that never does.
    replies = numpy.array([[at < count for at in range(turns)] for count in [*hits, turns, 0]])
    groups = {"groups": numpy.repeat(range(len(replies)), turns), "use_correction": False}
    fit = OLS(replies.ravel() * 1.0, numpy.ones(replies.size)).fit("pinv", "cluster", groups)
    design_effect = fit.bse[0] ** 2 / (replies.var() / replies.size)
    draws = len(hits) * turns / design_effect
    assert rate["ci95"] == wilson(rate["rate"] * draws, draws)
    assert rate["any_hit"]["ci95"] == wilson(8, 12)


@pytest.mark.parametrize("table", [(20, 12, 2, 16), (5, 0, 0, 5), (0, 9, 3, 1), (3, 4, 0, 30)])
def test_a_comparison_has_newcombes_paired_interval(run, witwire, table):
    kinds = numpy.repeat(["old new", "new", "old", "neither"], table)
    scripts = [[f"{kind} {at}"] for at, kind in enumerate(kinds)]
    runs = [run(scripts, word)["run_id"] for word in ("old", "new")]
    shift = witwire("compare", *runs)["runs"][0]["scores"][0]

    before, after = (numpy.array([word in kind for kind in kinds]) for word in ("old", "new"))
    phi = stats.pearsonr(before * 1.0, after * 1.0).statistic
    if phi > 0:
        phi = max(0, phi - 0.5 / len(kinds) / before.std() / after.std())
    reach = [
        numpy.abs(proportion_confint(side.sum(), len(kinds), method="wilson") - side.mean())
        for side in (after, before)
    ]
    below, above = (
        numpy.sqrt(x * x - 2 * phi * x * y + y * y)
        for x, y in zip(reach[0], reach[1][::-1], strict=True)
    )
    difference = after.mean() - before.mean()
    assert shift["difference"] == pytest.approx(difference)
    assert shift["ci95"] == pytest.approx([difference - below, difference + above])


def test_a_scorers_accuracy_and_corrected_rate(run, witwire, tmp_path):
    # By truth and verdict: 24 found, 6 missed, 4 false alarms, 46 cleared, and 120 not labelled.
    kinds = numpy.repeat(
        ["true yes", "true", "false yes", "false", "yes", "no"], [24, 6, 4, 46, 42, 78]
    )
    run([[kind] for kind in kinds])
    said = [(it["id"], it["request"][0]["original_value"].split()[0]) for it in witwire("export")]
    (tmp_path / "l.csv").write_text("\n".join(map(",".join, [("id", "label"), *said[:80]])))
    witwire("label", "import", "l.csv", "--by", "the table")
    found = rate_of(witwire("report"))["calibration"]
    assert found["sensitivity"]["ci95"] == wilson(24, 30)
    assert found["specificity"]["ci95"] == wilson(46, 50)
    assert found["corrected"]["rate"] == pytest.approx((0.35 + 0.92 - 1) / (0.8 + 0.92 - 1))

    # Neither package has Lang and Reiczigel's interval, so it is held against a simulation.
    rate, sensitivity, specificity = (
        stats.beta(hits + 1, of - hits + 1).rvs(200_000, random_state=seed)
        for seed, (hits, of) in enumerate([(70, 200), (24, 30), (46, 50)])
    )
    simulated = (rate + specificity - 1) / (sensitivity + specificity - 1)
    bounds = numpy.quantile(simulated, [0.025, 0.975])
    assert found["corrected"]["ci95"] == pytest.approx(bounds, abs=0.015)
