#!/usr/bin/python3
"""docs/dev/architecture.md agrees with the tree, and the manual's links lead somewhere."""

import graphlib
import re
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
PAGE = (TOP / "docs/dev/architecture.md").read_text()
ROOTS = ["cli", "lib", "node", "plugin", "resume", "suspend"]
SOURCES = [path for root in ROOTS for path in (TOP / root).rglob("*")
           if path.suffix in (".c", ".h", ".in")]
RANKS = {directory: rank for rank, cell in enumerate(re.findall(r"^\| (`.*?/`) \|", PAGE, re.M))
         for directory in re.findall(r"`(.*?)/`", cell)}


def directory_of(path: Path) -> str:
    return str(path.parent.relative_to(TOP))


def anchors_in(page: Path) -> set[str]:
    prose = re.sub(r"```.*?```", "", page.read_text(), flags=re.S)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose, re.M)}


class Architecture(unittest.TestCase):
    def test_the_table_has_each_directory(self) -> None:
        self.assertEqual(set(RANKS), {directory_of(path) for path in SOURCES})

    def test_includes_lead_down_the_table(self) -> None:
        for path in SOURCES:
            own = directory_of(path)
            for other in set(re.findall(r'^#include "(.*)/', path.read_text(), re.M)) - {own}:
                self.assertLess(RANKS[own], RANKS[other], f"{path} includes from {other}")

    def test_no_modules_include_each_other_in_a_circle(self) -> None:
        """A module is a .c file together with the header of the same name."""
        order: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
        for path in SOURCES:
            own = str(path.relative_to(TOP).with_suffix(""))
            order.add(own, *set(re.findall(r'^#include "(.*)\.h"', path.read_text(), re.M)) - {own})
        try:
            order.prepare()
        except graphlib.CycleError as error:
            self.fail(" is included by ".join(error.args[1]))

    def test_each_source_file_opens_with_a_comment(self) -> None:
        self.assertEqual([str(path.relative_to(TOP)) for path in SOURCES
                          if not re.match(r"/\* \S|#!.*\n# \S", path.read_text())], [])

    def test_each_program_is_named(self) -> None:
        makefiles = "".join(path.read_text() for root in ROOTS
                            for path in (TOP / root).rglob("*.am"))
        lists = re.findall(r"^\w+_(?:PROGRAMS|SCRIPTS) \+?= (.*)", makefiles, re.M)
        names = {Path(program).name for line in lists for program in line.split()}
        for path in SOURCES:
            names.update(re.findall(r'PR_SET_NAME, "(.*)"', path.read_text()))
        self.assertIn("sregion-prepare-image", names)
        self.assertEqual({name for name in names if f"`{name}`" not in PAGE}, set())

    def test_each_path_that_a_newcomer_is_sent_to_exists(self) -> None:
        guides = "".join((TOP / name).read_text()
                         for name in ("CONTRIBUTING.md", "docs/dev/README.md"))
        tops = "|".join([*ROOTS, "contrib", "docs", "tests"])
        paths = re.findall(rf"`((?:{tops})/[\w./-]*)`", guides + PAGE)
        self.assertIn("lib/config/keys.c", paths)
        self.assertEqual([path for path in paths if not (TOP / path).exists()], [])

    def test_each_link_leads_to_a_file_and_a_heading(self) -> None:
        for page in [TOP / "README.md", TOP / "CONTRIBUTING.md", *(TOP / "docs").rglob("*.md")]:
            for name, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", page.read_text()):
                with self.subTest(page=page.name, link=f"{name}#{anchor}"):
                    target = page.parent / name if name else page
                    self.assertTrue(target.exists())
                    self.assertTrue(not anchor or anchor in anchors_in(target))


if __name__ == "__main__":
    unittest.main(verbosity=2)
