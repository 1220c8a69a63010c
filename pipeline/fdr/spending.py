"""The published procedures that spend one budget: alpha, or alpha / K for one of K partitions."""

from pipeline.fdr import investing, ledger, sequences
from pipeline.fdr.guarantee import ANY, CONSERVATIVE, POSITIVE, Guarantee
from pipeline.fdr.kernel import DISCOVERIES, TESTS, WEALTH, Rule
from pipeline.fdr.parameters import Parameters
from producers.base.arrays import Floats
from producers.base.jit import compiled

_EXTRA = ledger.SETTINGS
_HARMONIC = _CARRIED = ledger.NOTE


def lond(alpha: float, partitions: int, params: Parameters) -> Rule:
    """LOND (Javanmard and Montanari 2015): level alpha g_t (R + 1). FDR, positive dependence.

    `variant=max` has max(R, 1) for R + 1 (Zrnic et al. 2021).
    """
    books = _open_lond(alpha / partitions, params)
    return Rule(_times_discoveries, _charge, *books, Guarantee("FDR", alpha, POSITIVE, "FDR"))


def lond_dependent(alpha: float, partitions: int, params: Parameters) -> Rule:
    """LOND's level over 1 + 1/2 + ... + 1/t. FDR, any dependence."""
    books = _open_lond(alpha / partitions, params)
    return Rule(_over_harmonic, _charge_harmonic, *books, Guarantee("FDR", alpha, ANY, "FDR"))


def alpha_spending(alpha: float, partitions: int, params: Parameters) -> Rule:
    """Online Bonferroni: level alpha g_t. FWER, any dependence."""
    books = ledger.open_ledger(sequences.lord(), alpha / partitions)
    return Rule(investing.all_due, _charge, *books, Guarantee("FWER", alpha, ANY, "FWER"))


def online_fallback(alpha: float, partitions: int, params: Parameters) -> Rule:
    """Level alpha g_t, plus the last level after a discovery (Tian and Ramdas 2021).

    FWER, any dependence.
    """
    books = ledger.open_ledger(sequences.lord(), alpha / partitions)
    return Rule(_with_carried, _carry, *books, Guarantee("FWER", alpha, ANY, "FWER"))


def addis_spending(alpha: float, partitions: int, params: Parameters) -> Rule:
    """ADDIS without rewards (Tian and Ramdas 2021). FWER, nulls as for ADDIS."""
    settings = (0.0, 0.0, *investing.band(params))
    books = ledger.open_ledger(sequences.saffron(), alpha / partitions, settings)
    guarantee = Guarantee("FWER", alpha, CONSERVATIVE, "FWER")
    return Rule(investing.share_of_band, investing.charge_in_band, *books, guarantee)


def _open_lond(budget: float, params: Parameters) -> tuple[Floats, Floats]:
    original = params.choice("variant", "original", "max") == "original"
    return ledger.open_ledger(sequences.lord(), budget, [float(original)])


@compiled
def _charge(state: Floats, constants: Floats, p: float, level: float, hit: bool) -> None:
    ledger.charge(state, constants, level)


@compiled
def _times_discoveries(state: Floats, constants: Floats, p: float) -> float:
    factor: float = max(state[DISCOVERIES] + constants[_EXTRA], 1.0)
    return ledger.due(state) * factor


@compiled
def _next_harmonic(state: Floats) -> float:
    harmonic: float = state[_HARMONIC] + 1.0 / (state[TESTS] + 1.0)
    return harmonic


@compiled
def _over_harmonic(state: Floats, constants: Floats, p: float) -> float:
    return _times_discoveries(state, constants, p) / _next_harmonic(state)


@compiled
def _charge_harmonic(state: Floats, constants: Floats, p: float, level: float, hit: bool) -> None:
    state[_HARMONIC] = _next_harmonic(state)
    ledger.charge(state, constants, level)


@compiled
def _with_carried(state: Floats, constants: Floats, p: float) -> float:
    carried: float = state[_CARRIED]
    return ledger.due(state) + carried


@compiled
def _carry(state: Floats, constants: Floats, p: float, level: float, hit: bool) -> None:
    kept = level if hit else 0.0
    state[WEALTH] += kept - state[_CARRIED]
    state[_CARRIED] = kept
    ledger.charge(state, constants, level - kept)
