"""The settings that govern confidence, conflicts, health and inference. A store keeps one policy."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, fields
from types import MappingProxyType
from typing import Any

from graphknow.errors import Invalid, did_you_mean, shown
from graphknow.model.iri import compact, type_iri
from graphknow.model.times import DAY

Table = Mapping[str, float]

_WEIGHTS = MappingProxyType({"authority": 0.3, "recency": 0.2, "corroboration": 0.3, "confidence": 0.2})
_AUTHORITY = MappingProxyType(
    {"official": 0.9, "measurement": 0.8, "experience": 0.7, "inference": 0.6, "hearsay": 0.3}
)
_HEALTH = MappingProxyType(
    {
        "duplicates": 0.05,
        "contradictions": 0.03,
        "confidence": 0.7,
        "isolated": 0.3,
        "touched": 0.8,
        "source_conflicts": 0.01,
        "missing": 0.05,
        "missing_sources": 0.05,
    }
)
_TABLES = ("weights", "authority", "health")
_DAYS = (0.001, 36_500)
# Any other number lies between 0 and 1.
_RANGES = {
    "cited_by": (1, 1000),
    "challenged": (-1, 0),
    "failed": (-1, 0),
    "unstated": (0.01, 0.99),
    "decay_days": _DAYS,
    "half_life_days": _DAYS,
    "touched_days": _DAYS,
    "silent_intervals": (1, 1000),
}


@dataclass(frozen=True, slots=True)
class Policy:
    """docs/guides/confidence.md says what each setting does."""

    cited: float = 0.05
    cited_by: int = 3
    verified: float = 0.1
    applied: float = 0.05
    challenged: float = -0.15
    failed: float = -0.1
    decay: float = 0.05
    decay_days: float = 30
    no_decay: frozenset[str] = frozenset()
    confirmed_at: float = 0.85

    weights: Table = field(default_factory=lambda: _WEIGHTS)
    authority: Table = field(default_factory=lambda: _AUTHORITY)
    default_authority: float = 0.5
    record_weight: float = 0.5
    half_life_days: float = 365
    min_lead: float = 0.05
    unstated: float = 0.7

    health: Table = field(default_factory=lambda: _HEALTH)
    touched_days: float = 30
    silent_intervals: float = 2

    infer: bool = False

    # `decay_days` in microseconds. It is no setting, and every read needs it.
    decay_period: int = field(init=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "decay_period", round(self.decay_days * DAY))

    @classmethod
    def from_json(cls, settings: object) -> Policy:
        """The default policy, changed by `settings`."""
        return cls().changed(settings)

    def to_json(self) -> dict[str, Any]:
        settings = {setting.name: getattr(self, setting.name) for setting in fields(self) if setting.init}
        tables = {name: dict(settings[name]) for name in _TABLES}
        return {**settings, **tables, "no_decay": sorted(map(compact, self.no_decay))}

    def changed(self, *changes: object) -> Policy:
        """A checked copy. A table is changed entry by entry, also when one is named as `weights.recency`."""
        settings = self.to_json()
        for key, value in (entry for each in changes for entry in _entries(each, "policy")):
            name, dot, entry = key.partition(".")
            _check_known(name if name in _TABLES else key, settings, "policy")
            if name in _TABLES:
                _change_table(name, settings[name], {entry: value} if dot else value)
            elif name == "infer":
                settings[name] = _switch(name, value)
            else:
                settings[name] = value if name == "no_decay" else _number(name, value)
        if abs((total := sum(settings["weights"].values())) - 1) > 1e-6:
            raise Invalid(f"policy.weights: they add up to {total:g}. Set them together, to add up to 1.")
        settings.update({name: MappingProxyType(settings[name]) for name in _TABLES})
        settings["no_decay"] = _types(settings["no_decay"])
        return Policy(**settings)


def _entries(value: object, place: str) -> Iterable[tuple[str, Any]]:
    if not isinstance(value, Mapping) or not all(isinstance(key, str) and key for key in value):
        raise Invalid(f"{place}: expected an object of names and values, not {shown(value)}.")
    return value.items()


def _check_known(name: str, known: Iterable[str], place: str) -> None:
    if name not in known:
        cure = did_you_mean(name, known) or f" It has {', '.join(known)}."
        raise Invalid(f"{place} has no setting {shown(name)}.{cure}")


def _change_table(name: str, table: dict[str, float], changes: object) -> None:
    for entry, value in _entries(changes, f"policy.{name}"):
        if name != "authority":
            _check_known(entry, table, f"policy.{name}")
        table[entry.casefold()] = _number(f"{name}.{entry}", value)


def _number(name: str, value: object) -> float:
    low, high = _RANGES.get(name, (0, 1))
    whole = name == "cited_by"
    if isinstance(value, int if whole else int | float) and not isinstance(value, bool):
        number: Any = value
        if low <= number <= high:
            return int(number) if isinstance(number, int) else float(number)
    kind = "a whole number" if whole else "a number"
    raise Invalid(f"policy.{name}: expected {kind} from {low:,} to {high:,}, not {shown(value)}.")


def _switch(name: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise Invalid(f"policy.{name}: expected true or false, not {shown(value)}.")
    return value


def _types(value: object) -> frozenset[str]:
    names = [value] if isinstance(value, str) else value
    if not isinstance(names, list | tuple | set | frozenset):
        raise Invalid(f'policy.no_decay: expected a list of types, such as ["paper"], not {shown(value)}.')
    return frozenset(type_iri(name, "policy.no_decay") for name in names)
