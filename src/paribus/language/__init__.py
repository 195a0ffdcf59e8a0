"""From a model's text to checked equations: parse, resolve names, intervene, order, infer types."""

from .check import check
from .domains import PERSON, POPULATION, Domain
from .parser import parse, parse_expression
from .system import Role, System, Variable
from .tree import Expr
from .types import Kind, Type
from .written import Statement

__all__ = [
    "PERSON",
    "POPULATION",
    "Domain",
    "Expr",
    "Kind",
    "Role",
    "Statement",
    "System",
    "Type",
    "Variable",
    "check",
    "parse",
    "parse_expression",
]
