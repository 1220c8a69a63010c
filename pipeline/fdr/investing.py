"""The published procedures that earn wealth by discoveries and spread it by a fixed sequence s.

With c charged tests so far, and c_k up to and including the k-th discovery, they can spend

    B(s) = w0 s[1 + c] + (alpha - w0) s[1 + c - c_1] + alpha * (sum over k > 1 of s[1 + c - c_k])

One of K partitions starts with w0 / K, and still earns only alpha - w0 by its first discovery.
"""

from pipeline.fdr import ledger, sequences
from pipeline.fdr.guarantee import CONSERVATIVE, Guarantee
from pipeline.fdr.kernel import DISCOVERIES, Rule
from pipeline.fdr.parameters import Parameters
from producers.base.arrays import Floats
from producers.base.jit import compiled

FIRST_REWARD, REWARD, LAMBDA, TAU = range(ledger.SETTINGS, ledger.SETTINGS + 4)
MAX_HORIZON = 10**11


def lord(alpha: float, partitions: int, params: Parameters) -> Rule:
    """LORD++ (Ramdas et al. 2017): level B(g), every test charged. FDR, independent nulls.

    `exponent` puts a power law in the place of g. With `horizon` the sequence sums to 1 over that
    many terms, and testing ends there.

    >>> from pipeline import fdr
    >>> round(fdr.create("lord", exponent=0, horizon=100).level, 12)
    5e-05
    """
    w0 = params.number("w0", alpha / 10, 0, alpha, "(]")
    horizon = params.whole("horizon", 0, MAX_HORIZON) if params.has("horizon") else None
    if not params.has("exponent"):
        sequence = sequences.lord()
    elif horizon:
        sequence = sequences.power_law(params.number("exponent", 0, 0, 3, "[]"))
    else:
        from scipy.special import zeta

        exponent = params.number("exponent", 0, 1, 3, "(]")
        sequence = sequences.power_law(exponent).over(zeta(exponent))
    if horizon:
        sequence = sequence.over(sequence.total(horizon))
    books = ledger.open_ledger(sequence, w0 / partitions, (alpha - w0, alpha))
    return Rule(all_due, charge_always, *books, Guarantee("FDR", alpha), horizon)


def saffron(alpha: float, partitions: int, params: Parameters) -> Rule:
    """SAFFRON (Ramdas et al. 2018): level min(lambda, (1 - lambda) B(h)), charged when p > lambda.

    FDR, independent nulls.
    """
    w0 = params.number("w0", alpha / 2, 0, alpha, "(]")
    settings = (alpha - w0, alpha, params.number("lambda", 0.5, 0, 1), 1.0)
    books = ledger.open_ledger(sequences.saffron(), w0 / partitions, settings)
    return Rule(share_of_band, charge_in_band, *books, Guarantee("FDR", alpha))


def addis(alpha: float, partitions: int, params: Parameters) -> Rule:
    """ADDIS (Tian and Ramdas 2019): level min(lambda, (tau - lambda) B(h)).

    Charged when lambda < p <= tau. FDR, if the nulls are also uniformly conservative.
    """
    w0 = params.number("w0", alpha / 2, 0, alpha, "(]")
    settings = (alpha - w0, alpha, *band(params))
    books = ledger.open_ledger(sequences.saffron(), w0 / partitions, settings)
    return Rule(share_of_band, charge_in_band, *books, Guarantee("FDR", alpha, CONSERVATIVE))


def alpha_investing(alpha: float, partitions: int, params: Parameters) -> Rule:
    """Monotone alpha-investing (Ramdas et al. 2018): level B(h) / (1 + B(h)).

    Charged when there is no discovery. FDR, independent nulls.
    """
    w0 = params.number("w0", alpha / 2, 0, alpha, "(]")
    books = ledger.open_ledger(sequences.saffron(), w0 / partitions, (alpha - w0, alpha))
    return Rule(_odds_due, _charge_misses, *books, Guarantee("FDR", alpha))


def lord_recent(alpha: float, partitions: int, params: Parameters) -> Rule:
    """LORD that spends only its latest reward (after Javanmard and Montanari 2018).

    FDR, independent nulls. With w0 above alpha / 2 a discovery could lower the level.
    """
    w0 = params.number("w0", alpha / 10, 0, alpha / 2, "(]")
    books = ledger.open_ledger(sequences.lord(), w0 / partitions, (alpha - w0, alpha))
    return Rule(all_due, _keep_latest, *books, Guarantee("FDR", alpha))


def band(params: Parameters) -> tuple[float, float]:
    """ADDIS's lambda and tau."""
    tau = params.number("tau", 0.5, 0, 1, "(]")
    return params.number("lambda", 0.25, 0, tau), tau


@compiled
def _reward(state: Floats, constants: Floats) -> None:
    ledger.deposit(state, constants, constants[REWARD if state[DISCOVERIES] else FIRST_REWARD])


@compiled
def all_due(state: Floats, constants: Floats, p: float) -> float:
    return ledger.due(state)


@compiled
def charge_always(state: Floats, constants: Floats, p: float, level: float, hit: bool) -> None:
    ledger.charge(state, constants, level)
    if hit:
        _reward(state, constants)


@compiled
def share_of_band(state: Floats, constants: Floats, p: float) -> float:
    level: float = min(constants[LAMBDA], (constants[TAU] - constants[LAMBDA]) * ledger.due(state))
    return level


@compiled
def charge_in_band(state: Floats, constants: Floats, p: float, level: float, hit: bool) -> None:
    if (constants[LAMBDA] < p) & (p <= constants[TAU]):
        ledger.charge(state, constants, level / (constants[TAU] - constants[LAMBDA]))
    elif hit:
        _reward(state, constants)


@compiled
def _odds_due(state: Floats, constants: Floats, p: float) -> float:
    return ledger.due(state) / (1.0 + ledger.due(state))


@compiled
def _charge_misses(state: Floats, constants: Floats, p: float, level: float, hit: bool) -> None:
    if hit:
        _reward(state, constants)
    else:
        ledger.charge(state, constants, ledger.due(state))


@compiled
def _keep_latest(state: Floats, constants: Floats, p: float, level: float, hit: bool) -> None:
    ledger.charge(state, constants, level)
    if hit:
        ledger.forfeit(state)
        _reward(state, constants)
