"""The alert rule as docs/evidence/alerts.md states it: slow, and with every report's own books."""

from dataclasses import dataclass, field


@dataclass
class Vessel:
    reports: int = 0
    exposure: float = 0.0
    basin: int = 0
    flagged: bool = False
    evidence: list = field(default_factory=list)


@dataclass
class Report:
    number: int
    vessel: Vessel
    p: float
    weight: float
    height: float
    headroom: float
    exposure: float
    water: float = 0.0

    @property
    def charge(self):
        return self.weight * (self.height + self.water)

    @property
    def level(self):
        height = self.height + min(self.water, self.headroom)
        return self.weight * height / (1 + self.exposure) ** 2


def weight_of(reports):
    return sum(report.weight for report in reports)


def charge_of(reports):
    return sum(report.charge for report in reports)


class PlainAlerter:
    def __init__(self, alpha, partitions, memory):
        self.alpha, self.memory = alpha, memory
        self.start = 0.9 if partitions == 1 else 0.7
        self.burst, self.steady, self.reserve = 0.0, 0.0, self.start / partitions
        self.age = self.span = 0.0
        self.reports = self.heard = 0
        self.basins, self.room = [[]], min(8, memory.basin)
        self.vessels, self.visits, self.alerts = {}, [], []

    def observe(self, keys, p_values):
        for key, p in zip(keys, p_values, strict=True):
            if key:
                self.forget()
                self.hear(key, p)
            self.reports += 1
        return self

    def look_back(self):
        return [report for basin in self.basins[-64:] for report in basin]

    def unflagged(self):
        remembered = set(map(id, self.vessels.values()))
        return [r for r in self.look_back() if id(r.vessel) in remembered and not r.vessel.flagged]

    def forget(self):
        now, last = len(self.basins) - 1, -1
        if self.room == 0 and now and now % max(self.memory.absence // 4, 1) == 0:
            last = now - self.memory.absence
        if len(self.vessels) == self.memory.vessels:
            heard = sorted(vessel.basin for vessel in self.vessels.values())
            last = max(last, heard[len(heard) // 4])
        self.vessels = {key: vessel for key, vessel in self.vessels.items() if vessel.basin > last}

    def hear(self, key, p):
        if self.room == 0:
            self.basins.append([])
            self.room = min(max(self.heard // 8, 8), self.memory.basin)
        self.room -= 1
        self.heard += 1
        if key not in self.vessels:
            self.vessels[key] = Vessel()
            self.visits.append(self.vessels[key])
        vessel = self.vessels[key]
        vessel.basin = len(self.basins) - 1
        if vessel.flagged:
            return
        vessel.reports += 1
        weight = max(vessel.reports**-0.5, 0.05)
        burst = 0.01 * self.burst
        steady = self.steady * min(0.5, (1.5 + 2 * self.steady) / (self.span + 150))
        reserve = self.reserve * 0.33 / (self.age + 50)
        self.burst -= weight * burst
        self.steady -= weight * steady
        self.reserve -= weight * reserve
        self.age += weight
        self.span += weight
        height, past = self.alpha * (burst + steady + reserve), self.look_back()
        spread = weight_of(past) + 1
        reach = min(0.01 / vessel.reports, 30 * self.alpha / spread)
        headroom = 1.25 * charge_of(past) / spread + reach
        vessel.exposure += weight * (height + headroom)
        report = Report(self.reports, vessel, p, weight, height, headroom, vessel.exposure)
        self.basins[-1].append(report)
        vessel.evidence.append(report)
        poured = self.flag([report], late=False)
        while poured:
            self.pour(self.alpha * poured)
            poured = self.flag(self.unflagged(), late=True)

    def flag(self, reports, late):
        poured = 0.0
        for report in reports:
            if report.p <= report.level and not report.vessel.flagged:
                reward = 1.0
                if not self.alerts:
                    reward += 0.4 * self.reserve - self.start
                    self.reserve *= 0.6
                report.vessel.flagged = True
                self.alerts.append((report.number, report.level, late, self.reports))
                self.burst += 0.05 * reward
                self.steady += 0.39 * reward
                self.reserve += 0.01 * reward
                self.span *= 0.97
                poured += 0.55 * reward
        return poured

    def pour(self, amount):
        basins = [(charge_of(b) / weight_of(b), b) for b in self.basins[-64:] if b]
        basins.sort(key=lambda pair: pair[0])
        wet, surface = [], float("inf")
        for height, basin in basins:
            if height < surface:
                wet += basin
                surface = (amount + charge_of(wet)) / weight_of(wet)
        for height, basin in basins:
            for report in basin:
                report.water += max(surface - height, 0.0)
