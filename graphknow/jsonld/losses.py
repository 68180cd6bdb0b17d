"""What JSON-LD would drop in silence: refused by name, or reported."""

from __future__ import annotations

from graphknow.errors import Invalid

_NAMED_IN_A_REFUSAL = 5


class Losses:
    """Collects one sentence, with its cure, for each thing that yields no triple."""

    def __init__(self) -> None:
        self._sentences: dict[str, None] = {}

    def note(self, sentence: str) -> None:
        self._sentences[sentence] = None

    def settle(self, lenient: bool) -> tuple[str, ...]:
        if not lenient:
            self.refuse(" To leave such parts out of the graph, pass --lenient (lenient=True).")
        return tuple(self._sentences)

    def refuse(self, advice: str = "") -> None:
        if self._sentences:
            others = len(self._sentences) - _NAMED_IN_A_REFUSAL
            more = f" And {others:,} more." if others > 0 else ""
            raise Invalid(" ".join(list(self._sentences)[:_NAMED_IN_A_REFUSAL]) + more + advice)
