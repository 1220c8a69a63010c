"""PromQL over the recording rules of deploy/prometheus/rules.yml.

Rates are taken for each partition and then summed. A ratio is one sum over another.
"""

from dataclasses import dataclass

DEPLOYMENT = 'deployment="$deployment"'
ALPHA = f"max(bluewatch_alpha{{{DEPLOYMENT}}})"


def recorded(metric: str, *matchers: str, by: str = "partition") -> str:
    """One series for each selected partition or, by "sensor", for each of their sensors."""
    selector = ", ".join([DEPLOYMENT, 'partition=~"$partition"', *matchers])
    return f"{by}:bluewatch_{metric}:max{{{selector}}}"


def exported(metric: str) -> str:
    """One series for each worker."""
    return f"bluewatch_{metric}{{{DEPLOYMENT}}}"


def info(label: str) -> str:
    return f"max by ({label}) ({exported('info')})"


def per_second(series: str) -> str:
    return f"rate({series}[$__rate_interval])"


def share(part: str, whole: str) -> str:
    """As in the definition of the FDP, nothing out of nothing is 0."""
    return f"{part} / clamp_min({whole}, 1)"


@dataclass(frozen=True)
class Tester:
    """The figures of the tester that decides, or of the shadows on one `feed`."""

    feed: str | None = None

    def series(self, metric: str) -> str:
        if self.feed is None:
            return recorded(metric)
        return recorded(f"shadow_{metric}", f'feed="{self.feed}"')

    def count(self, counter: str, recent: bool = False) -> str:
        """Over the stream's life, or over the dashboard's window."""
        series = self.series(f"{counter}_total")
        return self._merged("sum", f"increase({series}[$window])" if recent else series)

    def rate(self, counter: str) -> str:
        return self._merged("sum", per_second(self.series(f"{counter}_total")))

    def level(self) -> str:
        return self._merged("avg", self.series("level")) + " > 0"

    def spent_per_discovery(self) -> str:
        return share(self.count("charged"), self.count("discoveries"))

    def fdp(self, recent: bool = False) -> str:
        false = self.count("false_discoveries", recent)
        return share(false, f"{false} + {self.count('true_discoveries', recent)}")

    def power(self, recent: bool = False) -> str:
        return share(self.count("true_discoveries", recent), self.count("alternatives", recent))

    def _merged(self, operator: str, series: str) -> str:
        by = " by (procedure) " if self.feed == "delivered" else ""
        return f"{operator}{by}({series})"


@dataclass(frozen=True)
class Vessels:
    """The figures of the alerts, or with a `prefix` those of the feed before Red."""

    prefix: str = ""

    def count(self, metric: str) -> str:
        return f"sum({recorded(self.prefix + metric)})"

    def newly_flagged(self) -> str:
        """In the dashboard's window. Counted as deployment:bluewatch_alerts:new5m is."""
        now = recorded(f"{self.prefix}alerts_total")
        rise = f"{now} - last_over_time({now}[1d] offset $window)"
        return f"sum(({now} and resets({now}[$window]) > 0) or ({rise} >= 0) or {now})"

    def fdp(self) -> str:
        false = self.count("false_alerts")
        return share(false, f"{false} + {self.count('true_alerts')}")

    def power(self) -> str:
        return share(self.count("true_alerts"), self.count("suspects_total"))


VESSELS = Vessels()
UNATTACKED_VESSELS = Vessels("unattacked_")
BLUE = Tester()
UNATTACKED = Tester("unattacked")
SHADOWS = Tester("delivered")
