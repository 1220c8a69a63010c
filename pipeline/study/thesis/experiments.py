"""The simulated figures: the thesis's under its own numbers, and then ours."""

from collections.abc import Sequence

from pipeline.study.simulation import Case
from pipeline.study.thesis.sweeps import Experiment, Series, View, case, vary

SHARES = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_RARE = (0.02, 0.05, 0.1, 0.2, 0.3)
_MILESTONES = (1000, 500, 250, 200, 125, 100, 50, 40, 25, 20, 10, 5, 4, 2, 1)
_ZETAS = (0.1, 0.2, 0.3, 0.4, 0.5)

_Bases = dict[str, Case]
_LORD = {"lord": case()}
_PUBLISHED = {name: case(name) for name in ("lord", "saffron", "addis")}
_SINGLE = _LORD | {"lord, single theft": case("lord", "single")}
_BOOSTED = _SINGLE | {"lord-boost, single theft": case("lord-boost", "single")}
_INFORMED = _LORD | {"lord, informed theft": case("lord", "informed")}
_BLIND = _INFORMED | {"lord, blind theft": case("lord", "blind")}
_ROBBED = {f"{name}, blind theft": case(name, "blind", reps=2000) for name in ("lord", "lord-bh")}
_WITH_BH = {name: case(name, reps=2000) for name in ("lord", "lord-bh")} | _ROBBED
_PROVEN = _PUBLISHED | {"paced": case("paced")}
_DEFENCES = {
    name: case(name, pi1=0.0, reps=500)
    for name in ("paced", "lord-boost", "lord-milestones", "online-bh", "lord-bh")
}


def _sweeps(bases: _Bases, setting: str, values: Sequence[float], **common: object) -> Series:
    """Each base with `setting` at each of `values`."""
    points = [{setting: value, **common} for value in values]
    return {label: [vary(base, **point) for point in points] for label, base in bases.items()}


def _against(x: str, y: str, bases: _Bases, values: Sequence[float] = SHARES) -> list[View]:
    return [View(x, y, _sweeps(bases, x, values))]


def _trade_off(bases: _Bases, shares: Sequence[float] = (0.1,)) -> list[View]:
    return [View("power", "fdr", _sweeps(bases, "pi1", shares))]


def _milestones(zeta: float, reps: int, periods: Sequence[int], noted: Sequence[int]) -> View:
    defended = [case("lord-milestones", "informed", zeta=zeta, reps=reps, m=m) for m in periods]
    series = {"lord, no attack": [case(reps=reps)], "lord-milestones, informed theft": defended}
    return View("power", "fdr", series, f"zeta = {zeta}", noted)


def _thesis(number: str, title: str, caption: str, views: list[View]) -> Experiment:
    return Experiment(f"figure-{number}", f"Figure {number}. {title}", caption, views)


THESIS = (
    _thesis(
        "3.2",
        "Power of LORD, SAFFRON and ADDIS",
        "No attack.",
        _against("pi1", "power", _PUBLISHED),
    ),
    _thesis(
        "3.3",
        "FDR against power",
        "The share of alternatives rises from 0.01 on the left to 0.9 on the right.",
        _trade_off(_PUBLISHED, (0.01, 0.03, 0.05, *SHARES)),
    ),
    _thesis(
        "4.1",
        "Power after a single theft",
        "Red steals the first true would-be discovery.",
        _against("pi1", "power", _SINGLE),
    ),
    _thesis("4.2", "A single theft", "10% alternatives.", _trade_off(_SINGLE)),
    _thesis(
        "4.4",
        "Power with a boost until the theft",
        "The constant of LORD's sequence is 2 until Red strikes.",
        _against("pi1", "power", _BOOSTED),
    ),
    _thesis("4.5", "A boost until the theft", "10% alternatives.", _trade_off(_BOOSTED)),
    _thesis(
        "4.6",
        "Power under informed theft",
        "Red steals each true would-be discovery with probability 0.1.",
        _against("pi1", "power", _INFORMED),
    ),
    _thesis(
        "4.7",
        "FDR against power under informed theft",
        "The share of alternatives rises from 0.1 on the left to 0.9 on the right.",
        _trade_off(_INFORMED, SHARES),
    ),
    _thesis("4.8", "Informed theft", "10% alternatives; zeta is 0.1.", _trade_off(_INFORMED)),
    _thesis(
        "4.9",
        "Milestones",
        "Every m-th test has level alpha. The numbers are m.",
        [_milestones(0.1, 1000, _MILESTONES, (1000, 20, 10, 5, 4, 2, 1))],
    ),
    _thesis(
        "4.10",
        "Milestones as theft grows",
        "The numbers are m. The more Red steals, the more FDR it costs to restore the power.",
        [_milestones(z, 2000, _MILESTONES[:11], (100, 25, 10)) for z in (0.1, 0.15, 0.2, 0.25)],
    ),
    _thesis(
        "4.11", "Informed and blind theft", "10% alternatives; zeta is 0.1.", _trade_off(_BLIND)
    ),
    _thesis(
        "4.12",
        "Power with online BH",
        "lord-bh turns from LORD to online BH after 500 tests; zeta is 0.1.",
        _against("mu", "power", _WITH_BH, (1, 2, 3, 4, 5)),
    ),
    _thesis(
        "4.13",
        "FDR with online BH",
        "The runs of figure 4.12.",
        _against("mu", "fdr", _WITH_BH, (1, 2, 3, 4, 5)),
    ),
    _thesis(
        "4.14",
        "Power as theft grows",
        "10% alternatives.",
        _against("zeta", "power", _ROBBED, _ZETAS),
    ),
    _thesis(
        "4.15",
        "FDR as theft grows",
        "The runs of figure 4.14.",
        _against("zeta", "fdr", _ROBBED, _ZETAS),
    ),
)

_ATTACKED = {
    attack: _sweeps(_PROVEN, "zeta", (0, *_ZETAS), attack=attack)
    for attack in ("informed", "blind", "mask")
} | {"forge": _sweeps(_PROVEN, "zeta", (0, 0.002, 0.005, 0.01, 0.02, 0.05), attack="forge")}

OURS = (
    Experiment(
        "single-theft",
        "Four procedures and a single theft",
        "The first true would-be discovery is stolen.",
        [
            View("pi1", "power", _sweeps(_PROVEN, "pi1", _RARE), "no attack"),
            View("pi1", "power", _sweeps(_PROVEN, "pi1", _RARE, attack="single"), "single"),
        ],
    ),
    Experiment(
        "attacks",
        "Four procedures under repeated attack",
        "Theft and masking cost power. Forgery breaks the bound of every procedure.",
        [View("zeta", y, sweeps, a) for y in ("power", "fdr") for a, sweeps in _ATTACKED.items()],
    ),
    Experiment(
        "only-nulls",
        "The thesis's defences when there is nothing to find",
        "Only nulls and no attack. lord-milestones has m = 100; the boost ends at a discovery.",
        _against("n", "fdr", _DEFENCES, (100, 300, 1000, 3000, 10_000)),
    ),
)
