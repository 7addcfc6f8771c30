#!/usr/bin/python3
"""Each test that docs/dev/coverage.md names for a promise exists, and `make check` runs its file."""

import re
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PAGE = (TOP / "docs/dev/coverage.md").read_text()
PROMISES = re.findall(r"^## \d\..*?(?=^## )", PAGE, re.M | re.S)


def named_in(promise: str) -> list[tuple[str, str]]:
    return [(file, name) for file, names in re.findall(r"^- `(.+?)`: (.*)", promise, re.M)
            for name in names.strip('"').split('"; "')]


def tests_in(file: str) -> list[str]:
    """A unit test counts only if its file's main function lists it."""
    source = next((TOP / "tests").rglob(file)).read_text()
    if file.endswith(".bats"):
        return re.findall(r'^@test "(.*)" \{$', source, re.M)
    return re.findall(r"\w+", source.split("int main(")[1])


class Promises(unittest.TestCase):
    def test_each_of_the_five_names_tests(self) -> None:
        self.assertEqual([bool(named_in(promise)) for promise in PROMISES], [True] * 5)

    def test_each_named_test_exists(self) -> None:
        makefiles = "".join(path.read_text() for path in (TOP / "tests").rglob("*.am"))
        for file, name in named_in("".join(PROMISES)):
            with self.subTest(file=file):
                self.assertIn(name, tests_in(file))
                self.assertTrue("/" + file.removesuffix(".c") in makefiles)


if __name__ == "__main__":
    unittest.main(verbosity=2)
