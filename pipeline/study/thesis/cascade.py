"""What one theft costs LORD afterwards: the thesis's expressions 4.1 to 4.4, and the real loss.

Let a_k be the level of the k-th test after the theft if nothing is discovered meanwhile, and
alpha g_k what the stolen discovery would have added to it. Expression 4.1 is the expected number
of alternatives that fall between the two before Blue's next discovery. The others are lower
bounds for it. All are summed to the end of the stream.
"""

import numpy as np
from scipy.special import ndtr, ndtri

from pipeline import fdr
from pipeline.stages.red import STOLEN, Red
from pipeline.study.simulation import Case, Estimate
from pipeline.study.thesis.charts import Chart, Curve, Panel, rows_of
from pipeline.study.thesis.experiments import SHARES
from pipeline.study.thesis.sweeps import ALPHA, Effort, case
from producers.base.arrays import Floats
from producers.simulator import gaussian_mixture

SERIES = (
    "simulated: all true discoveries lost after the theft",
    "simulated: what expression 4.1 counts",
    *(f"expression 4.{k}" for k in range(1, 5)),
)


def expressions(levels: Floats, rewards: Floats, pi1: float, mu: float) -> list[float]:
    """Expressions 4.1 to 4.4, from a_k and alpha g_k."""

    def found(level: Floats) -> Floats:
        chance: Floats = ndtr(mu + ndtri(level))
        return chance

    first, waited, power = levels[:1], np.arange(len(levels)), found(levels)
    quiet = 1 - pi1 * power - (1 - pi1) * levels
    lost = pi1 * (found(levels + rewards) - power)
    all_quiet = quiet[:1] ** waited
    return [
        float(np.sum(terms))
        for terms in (
            np.cumprod(np.append(1, quiet))[:-1] * lost,
            all_quiet * lost,
            all_quiet * pi1 * (found(first + rewards) - power[:1]),
            (1 - first) ** waited * pi1 * rewards,
        )
    ]


def losses(model: Case) -> Floats:
    """A row of SERIES for each simulated stream in which Red found something to steal."""
    rng, fresh, ones = np.random.default_rng(model.plan.seed), model.plan.tester(), np.ones(model.n)
    undisturbed = fresh.copy().test_many(ones)[0]
    rewards = fdr.create("alpha-spending", ALPHA).test_many(ones)[0]
    rows = []
    for _ in range(model.reps):
        p, truth = gaussian_mixture(rng, model.n, model.pi1, model.mu)
        attacked = Red("single", 1, 0, 0, fresh.copy()).attack(p, truth, 0)
        for theft in np.flatnonzero(attacked.move == STOLEN):
            after = slice(theft + 1, None)
            left = model.n - after.start
            levels = undisturbed[theft : theft + left]
            if attacked.rejected[:theft].any():
                levels = fresh.copy().test_many(np.append(p[:theft], ones[:left]))[0][theft:]
            spared = fresh.copy().test_many(p)[1]
            total = np.sum(truth[after] & spared[after]) - np.sum(
                truth[after] & attacked.rejected[after]
            )
            quiet = np.cumsum(attacked.rejected[after]) == 0
            direct = np.sum(truth[after] & quiet & (p[after] <= levels + rewards[:left]))
            rows.append([total, direct, *expressions(levels, rewards[:left], model.pi1, model.mu)])
    return np.array(rows)


def chart(effort: Effort) -> Chart:
    models = [effort.applied(case(pi1=share)) for share in SHARES]
    table = [[Estimate.of(column) for column in losses(model).T] for model in models]
    curves = [
        Curve(label, SHARES, [e.mean for e in column], y_se=[e.se or 0.0 for e in column])
        for label, column in zip(SERIES, zip(*table, strict=True), strict=True)
    ]
    return Chart(
        "cascade",
        "The cascade after a single theft from LORD",
        "The stolen discovery itself is not counted. The expressions stop at Blue's next "
        f"discovery, so they fall short of the whole loss. {models[0].reps:,} streams a point.",
        [
            Panel("share of alternatives", "true discoveries lost", curves, log_y=log)
            for log in (False, True)
        ],
        rows_of(curves, "pi1", "lost"),
    )
