#!/usr/bin/python3 -B
"""CycleCloud's parameters as people save them: the same result, or the cause.

tests/unit/lib/config/saved_files_test.c does the same for sregion.conf.
"""

import json
import unittest

from command import PARAMETERS, CommandTest, large_config

CLEAN = json.dumps(PARAMETERS, indent=2) + "\n"


class Parameters(CommandTest):
    def test_the_same_result(self) -> None:
        expected = self.convert(CLEAN.encode())
        self.assertIn("max_cores = 240", expected["config"])
        for name, text in {
            "CRLF": CLEAN.replace("\n", "\r\n"),
            "CR": CLEAN.replace("\n", "\r"),
            "a byte-order mark": "\ufeff" + CLEAN,
            "tabs": CLEAN.replace(" ", "\t"),
            "blank lines": CLEAN.replace("\n", "\n\n"),
            "no last newline": CLEAN.strip(),
            "upper case": json.dumps({key.upper(): value for key, value in PARAMETERS.items()}),
            "another order": json.dumps(PARAMETERS, sort_keys=True),
            "quoted and padded": json.dumps({k: f" {v} " for k, v in PARAMETERS.items()}),
            "a decimal point": CLEAN.replace(" 240", " 240.0"),
            "the portal's name": CLEAN.replace("eastus", "East US"),
            "empty values": json.dumps(PARAMETERS | {"Region": None, "NFSAddress": "", "T": []}),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.convert(text.encode()), expected)

    def test_the_cause(self) -> None:
        for text, message in [
            (CLEAN.replace('"eastus",', '"eastus", // home'), "p.json:2: JSON has no comments"),
            (CLEAN.replace(" 240", " 240 # cores"), "p.json:9: JSON has no comments"),
            (CLEAN + "/* end */", "p.json:11: JSON has no comments"),
            (CLEAN.replace(" 240", " 240,"), "p.json:10: JSON takes no comma after the last"),
            (CLEAN.replace('"', "'"), "p.json:2: JSON takes only double quotes"),
            (CLEAN.replace('"eastus"', "\u201ceastus\u201d"), "only straight double quotes"),
            (CLEAN.replace("  ", "\u00a0 "), "p.json:2: the line has a no-break space"),
            (CLEAN.replace('"eastus",', '"eastus"'), "p.json:3: this is not JSON"),
            (CLEAN + CLEAN, "p.json:11: this is not JSON"),
            (CLEAN[:-3], "empty or cut short"),
            ("", "empty or cut short"),
            (CLEAN.replace("SecondaryRegion", "primaryregion"), '"primaryregion" is set twice'),
            (CLEAN.replace("eastus", "eastus\\u00002"), "p.json:2: a value has a NUL"),
        ]:
            with self.subTest(message):
                self.assertIn(message, self.convert(text.encode(), status=1))

    def test_utf16(self) -> None:
        for encoding in ("utf-16", "utf-16-le", "utf-16-be"):
            with self.subTest(encoding):
                self.assertIn("save it as UTF-8", self.convert(CLEAN.encode(encoding), status=1))
                config = large_config(3, 1, 0, 1).encode(encoding)
                self.assertIn("save it as UTF-8", self.slurm_lines(config, status=1))

    def test_slurm_conf_names_a_slip_in_free_text(self) -> None:
        config = large_config(3, 1, 0, 1) + "[node]\nhome_options = hard; for safety\n"
        self.assertIn("[node]: home_options: a comment starts", self.slurm_lines(config, status=1))


if __name__ == "__main__":
    unittest.main(verbosity=2)
