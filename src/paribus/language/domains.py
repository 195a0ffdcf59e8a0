"""Which table's rows a value belongs to."""

from typing import NamedTuple

__all__ = ["PERSON", "POPULATION", "Domain"]


class Domain(NamedTuple):
    """A table with a value in each row. The population is a table of one row, which every other row can read."""

    name: str

    def join(self, other: "Domain") -> "Domain":
        """The domain of a value that is computed from one in each.

        >>> POPULATION.join(PERSON)
        Domain(name='person')
        """
        return other if self == POPULATION else self


POPULATION = Domain("population")
PERSON = Domain("person")
