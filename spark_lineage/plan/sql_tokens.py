"""A stretch of SQL, searched by the words that stand outside its brackets."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from spark_lineage import naming, sql_text

_CLOSERS = {"(": ")", "[": "]", "case": "end"}
_AFTER_A_NAME = (",", ")", ".", "=", "as", "from", "")


class Unrecognized(Exception):
    """A statement has a form that we do not know, or a name that we cannot work out."""


def _cannot_ask(expression: str) -> str:
    raise Unrecognized


@dataclass(frozen=True)
class Tokens:
    text: str
    tokens: tuple[sql_text.Token, ...]
    ask: Callable[[str], str]  # the value of a constant expression, such as a parameter or a variable

    @classmethod
    def of(cls, text: str, ask: Callable[[str], str] = _cannot_ask) -> "Tokens":
        kept = [token for token in sql_text.tokens(text) if token.kind != "comment"]
        while kept and kept[-1].text == ";":
            kept.pop()
        return cls(text, tuple(kept), ask)

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, part: slice) -> "Tokens":
        return replace(self, tokens=self.tokens[part])

    def __str__(self) -> str:
        if not self:
            return ""
        return self.text[self.tokens[0].start : self.end]

    @property
    def end(self) -> int:
        """Where its last token ends in the text."""
        return self.tokens[-1].start + len(self.tokens[-1].text)

    def unaided(self) -> "Tokens":
        """The same, where parameters and variables need not have the values that they have now."""
        return replace(self, ask=_cannot_ask)

    @cached_property
    def words(self) -> list[str]:
        return [token.text.lower() for token in self.tokens]

    def word(self, at: int) -> str:
        return self.tokens[at].text.lower() if 0 <= at < len(self) else ""

    def starts_with(self, *words: str) -> bool:
        return all(self.word(at) == word for at, word in enumerate(words))

    def without(self, *words: str) -> "Tokens":
        """The rest after `words`, if it starts with them."""
        is_name = self.word(len(words)) == "."
        return self[len(words) :] if self.starts_with(*words) and not is_name else self

    def find_all(self, *wanted: str) -> list[int]:
        return [at for at in self._outermost if self.words[at] in wanted]

    @cached_property
    def _outermost(self) -> list[int]:
        found: list[int] = []
        closers: list[str] = []
        for at, word in enumerate(self.words):
            if at and self.words[at - 1] in (".", ":") and word.isidentifier():
                continue  # a field or a parameter, whatever it is called
            if closers and word == closers[-1]:
                closers.pop()
            elif word == ")" and ")" in closers:
                del closers[len(closers) - closers[::-1].index(")") - 1 :]
            if not closers:
                found.append(at)
            if word in _CLOSERS and not (word == "case" and self.word(at + 1) in _AFTER_A_NAME):
                closers.append(_CLOSERS[word])
        return found

    def find(self, *wanted: str) -> int | None:
        return next(iter(self.find_all(*wanted)), None)

    def split(self, word: str = ",") -> list["Tokens"]:
        return [self[a + 1 : b] for a, b in itertools.pairwise([-1, *self.find_all(word), len(self)])]

    def partition(self, word: str) -> tuple["Tokens", "Tokens"]:
        """What is before and after the first `word`. Without one, all of it and nothing."""
        at = self.find(word)
        return (self, self[:0]) if at is None else (self[:at], self[at + 1 :])

    def group(self) -> tuple["Tokens", "Tokens"]:
        """What is inside the bracket that this starts with, and what follows it."""
        if self.word(0) != "(" or (end := self.find(")")) is None:
            raise Unrecognized
        return self[1:end], self[end + 1 :]

    def value(self) -> str:
        """The string that this constant expression gives."""
        text = str(self)
        is_plain = len(self) == 1 and text[0] in "'\"" and not any(mark in text for mark in "\\{")
        return text[1:-1] if is_plain else self.ask(text)

    def text_value(self) -> str:
        """The same for an expression of any type, such as a number."""
        if len(self) == 1 and self.word(0).isdigit():
            return self.word(0)
        return self.value() if self.word(0)[:1] in ("'", '"') else self.ask(f"string({self})")

    def name(self) -> tuple[list[str], "Tokens"]:
        """The parts of the dotted name that this starts with, and what follows it."""
        if self.starts_with("identifier", "("):
            expression, rest = self[1:].group()
            try:
                parts = naming.split(expression.value())
            except ValueError:
                raise Unrecognized from None
        else:
            text, rest = self.tokens[0].text if self else "", self[1:]
            if text[:1] in ("`", '"') and len(text) > 2:
                parts = [text[1:-1].replace(text[0] * 2, text[0])]
            elif text.replace("_", "a").isalnum() and rest.word(0) not in ("$", "{", "-"):
                parts = [text]
            else:  # such as a `${variable}` that only the server knows
                raise Unrecognized
        if rest.word(0) != ".":
            return parts, rest
        more, rest = rest[1:].name()
        return parts + more, rest

    def options(self) -> dict[str, str]:
        """The list `(key = 'value', ...)` that this starts with. Its keys are in lower case."""
        found = {}
        for item in self.group()[0].split():
            is_quoted = item and item.tokens[0].kind == "string"
            parts, value = ([item[:1].value()], item[1:]) if is_quoted else item.name()
            value = value.without("=")
            is_string = len(value) == 1 and value.tokens[0].kind == "string"
            found[".".join(parts).lower()] = str(value)[1:-1] if is_string else str(value)
        return found
