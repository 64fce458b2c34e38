"""The last number of a key: where its row stood in the ranking, and how it was drawn.

With it, decisions alone give an estimate, however a later audit ranks the rows.
"""

from typing import NamedTuple

# From the lowest bit. A row that was not drawn has only the first three, which keeps its key short.
BITS = {
    "ranking": 24,
    "stratum": 4,
    "place": 32,
    "turn": 16,
    "seed": 12,
    "n_strata": 4,
    "flagged": 1,
    "size": 32,
    "found_before": 32,
}
# A decision that does not say whether a label was wrong, such as one that nobody looked at.
NO_VERDICT = 1


class Draw(NamedTuple):
    ranking: int  # hash of the ranking that was cut into strata; above NO_VERDICT
    stratum: int
    place: int  # in its stratum, from 0
    turn: int = 0  # in the spot check, from 1
    seed: int = 0  # tells apart two checks of one ranking
    n_strata: int = 0
    flagged: int = 0  # whether the stratum's rows were
    size: int = 0  # of the stratum
    found_before: int = 0  # wrong labels in earlier rounds, whose rows are in no stratum

    def __int__(self) -> int:
        number = 0
        for name, bits in reversed(BITS.items()):
            number = number << bits | getattr(self, name)
        return number

    @classmethod
    def unpack(cls, number: int) -> "Draw":
        fields = {}
        for name, bits in BITS.items():
            number, fields[name] = divmod(number, 1 << bits)
        return cls(**fields)
