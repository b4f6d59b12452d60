"""A stretch of SQL, searched by the words that stand outside its brackets."""

import itertools
from dataclasses import dataclass
from typing import Any

from spark_lineage import naming, sql_text

_OPENS, _CLOSES = ("(", "[", "case"), (")", "]", "end")
_QUERY_WORDS = ("select", "with", "values", "from")


@dataclass(frozen=True)
class Tokens:
    text: str
    tokens: tuple[sql_text.Token, ...]
    parameters: Any

    @classmethod
    def of(cls, text: str, parameters: Any = None) -> "Tokens":
        kept = (t for t in sql_text.tokens(text) if t.kind != "comment" and t.text != ";")
        return cls(text, tuple(kept), parameters)

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, part: slice) -> "Tokens":
        return Tokens(self.text, self.tokens[part], self.parameters)

    def __str__(self) -> str:
        if not self:
            return ""
        return self.text[self.tokens[0].start : self.tokens[-1].start + len(self.tokens[-1].text)]

    def word(self, at: int) -> str:
        return self.tokens[at].text.lower() if 0 <= at < len(self) else ""

    def words(self) -> list[str]:
        return [token.text.lower() for token in self.tokens]

    def find_all(self, *wanted: str) -> list[int]:
        found: list[int] = []
        closers: list[str] = []
        for at, word in enumerate(self.words()):
            if self.word(at - 1) == ".":
                continue
            if closers and word == closers[-1]:
                closers.pop()
            if word in wanted and not closers:
                found.append(at)
            if word in _OPENS:
                closers.append(_CLOSES[_OPENS.index(word)])
        return found

    def find(self, *wanted: str) -> int | None:
        return next(iter(self.find_all(*wanted)), None)

    def split(self, word: str = ",") -> list["Tokens"]:
        return [self[a + 1 : b] for a, b in itertools.pairwise([-1, *self.find_all(word), len(self)])]

    def inner(self) -> "Tokens":
        """What is inside the bracket that this starts with."""
        return self[1 : self.find(")")]

    def group_after(self, word: str) -> list["Tokens"]:
        at = self.find(word)
        return [] if at is None else self[at + 1 :].inner().split()

    def string_after(self, word: str) -> str:
        at = next((at for at, found in enumerate(self.words()) if found.strip("'\"") == word), len(self))
        following = [token for token in self.tokens[at + 1 : at + 3] if token.text != "="][:1]
        return "".join(token.text[1:-1] for token in following if token.kind == "string")

    def name(self, at: int) -> tuple[list[str], int]:
        """The parts of the dotted name at `at`, and where it ends."""
        if self.word(at) == "identifier" and self.word(at + 1) == "(":
            given = self[at + 1 :].inner()
            text = self.parameters[given.tokens[1].text] if given.word(0) == ":" else str(given)[1:-1]
            return naming.split(text), at + len(given) + 3
        end = at + 1
        while self.word(end) == ".":
            end += 2
        return naming.split(str(self[at:end])), end

    def name_after(self, *words: str) -> tuple[list[str], int]:
        at = self.find_all(*words)[0] + 1
        while self.word(at) in ("table", "if", "not", "exists") and self.word(at + 1) not in (".", ""):
            at += 1
        return self.name(at)

    def query_start(self) -> int | None:
        for at in self.find_all("(", "table", *_QUERY_WORDS):
            word = next((word for word in self.words()[at:] if word != "("), "")
            is_options = word == "with" and (self.word(at + 1) in ("(", "schema", "serdeproperties"))
            is_target = at <= 2 or self.word(at - 1) in ("replace", "external", "lazy")
            if (word in _QUERY_WORDS and not is_options) or (word == "table" and not is_target):
                return at
        return None
