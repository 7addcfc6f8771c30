#!/usr/bin/python3
"""Each message that a troubleshooting page quotes is still in the source."""

import re
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
COMMENT_OR_TEXT = re.compile(r'''/\*.*?\*/|'(?:[^'\\]|\\.)'|((?:"(?:[^"\\]|\\.)*"\s*)+)''', re.S)


def texts_in(source: str) -> list[str]:
    """The string literals of C source, with those that stand side by side joined."""
    return ["".join(re.findall(r'"((?:[^"\\]|\\.)*)"', run)).replace('\\"', '"')
            for run in COMMENT_OR_TEXT.findall(source) if run]


def is_among(message: str, texts: list[str]) -> bool:
    pattern = re.compile(".+".join(map(re.escape, message.split("..."))))
    return any(map(pattern.search, texts))


class Troubleshooting(unittest.TestCase):
    def test_each_quoted_message_is_in_the_source(self) -> None:
        texts = [text for part in ("cli", "lib", "node", "plugin", "resume", "suspend")
                 for path in (TOP / part).rglob("*.[ch]") for text in texts_in(path.read_text())]
        pages = "\n".join((TOP / "docs" / reader / "troubleshooting.md").read_text()
                          for reader in ("admin", "user"))
        tables = re.findall(r"^\| Message \|.*\n.*\n((?:\|.*\n)+)", pages, re.M)
        messages = [row.split(" | ")[0].strip("| `") for row in "".join(tables).splitlines()]
        self.assertGreater(len(messages), 40)
        self.assertEqual([message for message in messages if not is_among(message, texts)], [])

    def test_only_whole_messages_in_strings_count(self) -> None:
        texts = texts_in('/* "old words" */ f(\'"\', "no \\"%s\\" "\n "here", "there");')
        self.assertTrue(is_among('no "..." here', texts))
        self.assertFalse(is_among("old words", texts))
        self.assertFalse(is_among("no ... there", texts))


if __name__ == "__main__":
    unittest.main(verbosity=2)
