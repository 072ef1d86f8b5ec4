"""What aloof raises and warns with."""

from functools import partial
from typing import Any, LiteralString, Self

from aloof.messages import Message


class _WithMessage(Exception):
    """Takes what a `Message` takes."""

    def __init__(self, code: LiteralString, template: LiteralString, /, **values: Any) -> None:
        self.message = Message(code, template, **values)
        super().__init__(str(self.message))

    @classmethod
    def of(cls, message: Message) -> Self:
        return cls(message.code, message.template, **message.values)

    @property
    def code(self) -> str:
        """A name for this kind of message, which stays the same from release to release."""
        return self.message.code

    def __reduce__(self) -> tuple[Any, ...]:
        return partial(self.of, self.message), ()


class AloofError(_WithMessage, ValueError):
    """Input or options that aloof cannot use. The message names the cause and the cure."""


class ScratchError(AloofError):
    """The scratch folder failed, which says nothing about the input."""


class AloofWarning(_WithMessage, UserWarning):
    """The run went on, but not quite as it was asked to."""
