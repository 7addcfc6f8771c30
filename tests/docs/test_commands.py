#!/usr/bin/python3
"""The man pages, the completion and the packages are in step with the programs."""

import os
import re
import subprocess
import unittest
from pathlib import Path

TOP = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("SREGION_BUILD_DIR", TOP / "build"))
SREGION = BUILD / "cli/sregion"
OPTION = r"--[a-z][a-z-]*"


def output(*argv: str | Path, **env: str) -> str:
    return subprocess.run(argv, check=True, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          text=True, env=os.environ | env).stdout


def commands() -> dict[str, set[str]]:
    """Each command, with the options that its --help names."""
    names = re.findall(r"^  sregion ([a-z][a-z-]*)", output(SREGION, "--help"), re.M)
    return {name: set(re.findall(OPTION, output(SREGION, name, "--help"))) for name in names}


def page(name: str) -> str:
    return (TOP / "docs/man" / name).read_text().replace("\\-", "-")


def described(text: str) -> set[str]:
    return set(re.findall(rf"^\.TP\n\.BI? ({OPTION})", text, re.M))


def completed(*words: str) -> set[str]:
    script = '''source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1))
                _sregion "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'''
    return set(output("bash", "-c", script, TOP / "contrib/completion/sregion", SREGION, *words,
                      SREGION_CONF=str(TOP / "conf/sregion.conf")).split())


def listed(variables: str) -> list[str]:
    rule = f"listed: ; @echo {variables}"
    words = output("make", "--silent", "-C", BUILD, "--eval", rule, "listed", MAKEFLAGS="")
    return words.splitlines()[-1].split()


def programs() -> list[Path]:
    return [BUILD / path for path in
            listed("$(bin_PROGRAMS) $(sbin_SCRIPTS) $(pkglibexec_PROGRAMS) $(pkglibexec_SCRIPTS)")]


class ManPages(unittest.TestCase):
    def test_each_command_has_a_part_with_just_its_options(self) -> None:
        parts = re.findall(r"^\.SS (\S+)(.*?)(?=^\.S[SH] )", page("sregion.1"), re.M | re.S)
        self.assertIn("reconcile", commands())
        self.assertEqual({name: described(text) for name, text in parts}, commands())

    def test_each_option_that_a_command_takes_is_in_the_help(self) -> None:
        taken = {f"--{name}" for path in (TOP / "cli").rglob("*.c") for name in
                 re.findall(r'\{"([a-z-]+)", (?:no|required)_argument', path.read_text())}
        self.assertIn("--json", taken)
        self.assertEqual(taken - set().union(*commands().values()), set())

    def test_the_job_options_are_those_of_the_plugin(self) -> None:
        table = re.search(r"sr_option_table\[SR_OPTION_COUNT\] = \{(.*?)\n\};",
                          (TOP / "lib/job/options.c").read_text(), re.S)
        assert table
        self.assertEqual(described(page("sregion-jobs.7")),
                         {f"--{name}" for name in re.findall(r'\{"([a-z-]+)"', table[1])})

    def test_the_page_of_the_image_script_has_just_its_options(self) -> None:
        usage = output(BUILD / "node/image/sregion-prepare-image", "--help")
        self.assertEqual(described(page("sregion-prepare-image.8")), set(re.findall(OPTION, usage)))

    def test_each_page_of_the_manual_is_installed(self) -> None:
        pages = {str(path.relative_to(TOP)) for path in TOP.glob("docs/**/*.md")}
        self.assertEqual(pages | {"CONTRIBUTING.md", "NEWS.md", "README.md"},
                         set(listed("$(nobase_dist_doc_DATA)")))

    def test_each_key_reaches_the_page_of_the_config(self) -> None:
        table = (TOP / "docs/admin/configuration.md").read_text()
        keys = re.findall(r"^\| `(\w+)`", table, re.M)
        made = (BUILD / "docs/man/sregion.conf.5").read_text()
        self.assertIn("home_region", keys)
        self.assertEqual(re.findall(r"^\.TP\n\\fB(\w+)\\fR", made, re.M), keys)


class Programs(unittest.TestCase):
    def test_each_answers_help_and_version_and_has_a_page(self) -> None:
        self.assertGreater(len(programs()), 6)
        for program in programs():
            with self.subTest(program.name):
                self.assertRegex(output(program, "--help"), rf"^Usage:\s+{program.name}\b")
                self.assertRegex(output(program, "--version"), r"^sregion \d+\.\d+\.\d+\n$")
                self.assertTrue([path for top in (TOP, BUILD)
                                 for path in top.glob(f"docs/man/{program.name}.[18]")])

    def test_the_packages_have_their_version(self) -> None:
        version = re.escape(output(SREGION, "--version").split()[1])
        self.assertRegex((TOP / "contrib/debian/changelog").read_text(), rf"^sregion \({version}-")
        self.assertRegex((TOP / "contrib/sregion.spec").read_text(), rf"\nVersion: +{version}\n")


class Completion(unittest.TestCase):
    def test_commands_and_their_options(self) -> None:
        self.assertEqual(completed(""), {*commands(), "--help", "--version"})
        for name, options in commands().items():
            self.assertEqual(completed(name, "--"), options | {"--help"}, name)

    def test_values(self) -> None:
        self.assertEqual(completed("close", ""), {"southcentralus", "westus2", "all"})
        self.assertEqual(completed("close", "westus2", "--pool", ""), {"htc", "hpc"})
        self.assertEqual(completed("regions", "--pool", "=", "hp"), {"hpc"})
        self.assertEqual(completed("close", "all", "--reason", ""), set())

    def test_the_keys_of_cost_are_those_that_it_takes(self) -> None:
        refusal = subprocess.run([SREGION, "cost", "--by=x"], capture_output=True, text=True).stderr
        self.assertEqual(completed("cost", "--by", "="),
                         set(re.split(", | or ", refusal.split(" takes ")[1].strip())))


if __name__ == "__main__":
    unittest.main(verbosity=2)
