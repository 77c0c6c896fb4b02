"""One way in which a task differs from the environment that a policy was trained in."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """One that is not a `fault` is worth knowing, and still lets policies be ranked."""

    term: str
    cause: str
    detail: str
    fault: bool = True

    def __str__(self) -> str:
        return f"{self.term}: {self.cause}: {self.detail}"
