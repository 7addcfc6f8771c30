#!/usr/bin/python3
"""Only lib/azure/ knows Azure's URLs, error codes, name formats and `az` commands."""

import re
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
AZURE = TOP / "lib/azure"
SOURCES = [path for root in ["cli", "lib", "node", "plugin", "resume", "suspend"]
           for path in (TOP / root).rglob("*.[ch]")]
ERROR_CODES = re.findall(r'^    \{"([A-Z][a-z]+[A-Z]\w+)",', (AZURE / "errors.c").read_text(), re.M)
PATTERNS = {
    "URL": r"azure\.(com|net)|windows\.net|microsoftonline|169\.254\.169\.254|api-version",
    "resource id": r"Microsoft\.|/(subscriptions|resourceGroups|providers|virtualNetworks|images)/",
    "size name": r"Standard_",
    "az command": r"\baz [a-z]",
    "role": r"azure-[a-z-]*role\.json",
    "error code": r"\b(%s)\b" % "|".join(ERROR_CODES),
}


def strings_in(path: Path) -> list[str]:
    comment, character, string = r"/\*.*?\*/", r"'(?:\\.|[^'\\])'", r'"(?:\\.|[^"\\])*"'
    tokens = re.findall(f"{comment}|{character}|{string}", path.read_text(), re.S)
    return [token for token in tokens if token.startswith('"')]


class AzureBoundary(unittest.TestCase):
    def test_no_string_elsewhere_is_azures(self) -> None:
        self.assertIn("AuthorizationFailed", ERROR_CODES)
        strings = [(path, text) for path in SOURCES for text in strings_in(path)]
        for kind, pattern in PATTERNS.items():
            with self.subTest(kind):
                found = [(path, text) for path, text in strings if re.search(pattern, text)]
                self.assertTrue(found, "the pattern finds nothing even in lib/azure/")
                self.assertEqual([f"{path.relative_to(TOP)}: {text}" for path, text in found
                                  if AZURE not in path.parents], [])


if __name__ == "__main__":
    unittest.main(verbosity=2)
