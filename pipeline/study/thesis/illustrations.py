"""The two figures of the thesis that run no procedure."""

import numpy as np

from pipeline import fdr
from pipeline.fdr.sequences import LORD_CONSTANT
from pipeline.study.thesis.charts import Chart, Curve, Panel, rows_of
from pipeline.study.thesis.sweeps import ALPHA
from producers.base.arrays import NULL
from producers.simulator import gaussian_mixture


def histogram(seed: int) -> Chart:
    p, truth = gaussian_mixture(np.random.default_rng(seed), 100_000, 0.1, 3.0)
    edges = np.linspace(0, 1, 51)
    centres = (edges[1:] - edges[1] / 2).round(2).tolist()
    curves = [
        Curve(label, centres, np.histogram(values, edges)[0].tolist(), style="bars")
        for label, values in (("all", p), ("nulls", p[truth == NULL]))
    ]
    return Chart(
        "figure-3.1",
        "Figure 3.1. The mixture's p-values",
        "100,000 tests, 10% of them alternatives of mean 3.",
        [Panel("p-value", "tests", curves)],
        rows_of(curves, "p_value", "tests"),
    )


def sequences() -> Chart:
    terms = range(1, 1001)
    g = fdr.create("alpha-spending", ALPHA).test_many(np.ones(len(terms)))[0] / ALPHA
    curves = [
        Curve(f"C = {c:.3g}", terms, (g * c / LORD_CONSTANT).tolist(), style="line")
        for c in (LORD_CONSTANT, 2)
    ]
    return Chart(
        "figure-4.3",
        "Figure 4.3. LORD's sequence, plain and boosted",
        "The logarithmic scale shows that the boost is a constant factor, of about 26.",
        [Panel("t", "term t", curves), Panel("t", "term t", curves, log_x=True, log_y=True)],
        rows_of(curves, "t", "term"),
    )
