"""Numbers as people type them: 1k, 4 KiB, 25%, 50ms, and lists of them."""

import re
from dataclasses import dataclass, field
from decimal import Decimal

from tools.setup.errors import UsageError

COUNT = {"": 1, "k": 1000, "m": 1_000_000}
PER_SECOND = {**COUNT, **{f"{unit}/s": factor for unit, factor in COUNT.items()}}
BYTES = {"": 1, "b": 1}
BYTES |= dict.fromkeys(("k", "kb", "kib"), 1 << 10) | dict.fromkeys(("m", "mb", "mib"), 1 << 20)
PERCENT = {"": 1, "%": 1}
MILLISECONDS = {"": 1000, "s": 1000, "ms": 1}


@dataclass(frozen=True)
class Amount:
    """What one flag takes. Its values are whole numbers of the smallest unit."""

    flag: str
    units: dict[str, int]
    least: int
    most: int
    takes: str  # The same limits, in words.
    words: dict[str, int] = field(default_factory=dict)  # Values that are outside the limits.

    def several(self, typed: list[str]) -> list[int]:
        """In rising order. Commas and spaces both separate."""
        text = " ".join(typed).lower()
        units = "|".join(map(re.escape, filter(None, self.units)))
        text = re.sub(rf"(?<=\d)\s+(?=(?:{units})(?:[\s,]|$))", "", text)
        for word in text.split():
            self._refuse_thousands(word)
        values = {self._value(word) for word in text.replace(",", " ").split()}
        if not values:
            raise UsageError(f"{self.flag} takes {self.takes}")
        return sorted(values)

    def one(self, typed: list[str]) -> int:
        first, *others = self.several(typed)
        if others:
            raise UsageError(f"{self.flag} takes one value: {self.takes}")
        return first

    def _value(self, word: str) -> int:
        if word in self.words:
            return self.words[word]
        found = re.fullmatch(r"([0-9]{1,12}(?:\.[0-9]{1,9})?|\.[0-9]{1,9})(.*)", word)
        if found and found[2] in self.units:
            value = Decimal(found[1]) * self.units[found[2]]
            if value % 1 == 0 and self.least <= value <= self.most:
                return int(value)
        raise UsageError(f"{self.flag} takes {self.takes}, and not {word!r}")

    def _refuse_thousands(self, word: str) -> None:
        """100,200 is two values, but 1,500 may be one, and no value is written 000."""
        joined = word.replace(",", "")
        pair = re.fullmatch(r"([0-9]{1,2},[0-9]{3})(/s|b)?", word)
        may_be_one = pair and int(pair[1].replace(",", "")) <= self.most
        if may_be_one or re.search(r"(?<![^,])0[0-9]", word.partition(",")[2]):
            raise UsageError(
                f"in {self.flag} {word}, a comma may separate thousands or values; write one "
                f"number without commas, as in {joined[:12]}, and put spaces between several"
            )
