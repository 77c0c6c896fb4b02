"""What a robot's mirror image, with left and right swapped, reads and does."""

from collections.abc import Iterable
from typing import NamedTuple, Self


class Reflection(NamedTuple):
    """Entry i of the mirrored vector is `signs[i]` times entry `order[i]` of the original."""

    order: tuple[int, ...]
    signs: tuple[float, ...]

    @classmethod
    def flipping(cls, *signs: float) -> Self:
        return cls(tuple(range(len(signs))), signs)

    @classmethod
    def swapping(cls, *order: int) -> Self:
        return cls(order, (1.0,) * len(order))

    @classmethod
    def joined(cls, parts: Iterable[Self]) -> Self:
        """Return the reflection of vectors that are laid side by side."""
        order: list[int] = []
        signs: list[float] = []
        for part in parts:
            order += [len(signs) + index for index in part.order]
            signs += part.signs
        return cls(tuple(order), tuple(signs))


class Mirror(NamedTuple):
    """The reflections of the actor's input, the critic's input, the action and the task's hints."""

    actor: Reflection
    critic: Reflection
    action: Reflection
    hints: Reflection = Reflection((), ())

    def informed(self) -> Self:
        """Return the mirror of a critic that reads the hints too."""
        return self._replace(critic=Reflection.joined([self.critic, self.hints]))
