#!/usr/bin/python3
"""Each test that docs/dev/coverage.md names for a promise exists and runs, some under --quick."""

import os
import re
import subprocess
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SREGION_BUILD_DIR", TOP / "build"))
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


def listed(variable: str) -> set[str]:
    words = subprocess.check_output(
        ["make", "--silent", "-C", BUILD, "--eval", f"listed: ; @echo $({variable})", "listed"],
        text=True, env=os.environ | {"MAKEFLAGS": ""})
    return set(words.splitlines()[-1].split())


class Promises(unittest.TestCase):
    def test_each_of_the_five_names_tests(self) -> None:
        self.assertEqual([bool(named_in(promise)) for promise in PROMISES], [True] * 5)

    def test_each_named_test_exists(self) -> None:
        makefiles = "".join(path.read_text() for path in (TOP / "tests").rglob("*.am"))
        for file, name in named_in("".join(PROMISES)):
            with self.subTest(file=file):
                self.assertIn(name, tests_in(file))
                self.assertTrue("/" + file.removesuffix(".c") in makefiles)

    def test_the_quick_set_has_a_cluster_test_of_each(self) -> None:
        quick = {Path(path).name for path in listed("QUICK_TESTS") if path.endswith(".bats")}
        for promise in PROMISES:
            with self.subTest(promise=promise.splitlines()[0]):
                self.assertTrue(quick & {Path(file).name for file, _ in named_in(promise)})

    def test_the_quick_set_leaves_out_only_cluster_guest_and_sanitizer_tests(self) -> None:
        quick = listed("QUICK_TESTS")
        self.assertEqual({Path(path).parts[1] for path in listed("TESTS") - quick},
                         {"cluster", "guest", "homefs"})
        self.assertEqual({Path(path).name for path in listed("TESTS") - quick
                          if path.startswith("tests/homefs/") and not path.endswith(".bats")},
                         {"test_sanitizers.py"})
        self.assertEqual([path for path in quick if path.startswith("tests/guest/")], [])


if __name__ == "__main__":
    unittest.main(verbosity=2)
