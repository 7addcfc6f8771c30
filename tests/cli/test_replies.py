#!/usr/bin/python3 -B
"""The command against servers that send too much, under the harness's caps."""

import unittest

from command import CommandTest
from size_list import SizeList

FROM_THE_LIST = "RealMemory=3379"


class Replies(CommandTest):
    def setUp(self) -> None:
        super().setUp()
        self.sizes = self.enterContext(SizeList(self.directory))

    def ask(self, azure: str = "") -> str:
        self.conf.write_text(self.sizes.config(azure))
        return self.sregion("slurm-conf") + self.warnings

    def test_a_reply_without_end(self) -> None:
        self.sizes.is_endless = True
        said = self.ask()
        self.assertIn("larger than 32 MiB", said)
        self.assertNotIn(FROM_THE_LIST, said)

    def test_a_list_of_several_pages(self) -> None:
        self.sizes.pages, self.sizes.sizes_on_page = 3, 500
        self.assertIn(FROM_THE_LIST, self.ask())

    def test_http_2_is_not_spoken(self) -> None:
        self.assertIn(FROM_THE_LIST, self.ask())
        self.assertEqual(self.sizes.protocols, ["http/1.1"])

    def test_requests_go_to_the_proxy(self) -> None:
        self.assertIn("403", self.ask(f"proxy = {self.sizes.plain_url}"))
        self.assertEqual(set(self.sizes.tunnels), {self.sizes.url.removeprefix("https://")})
        self.assertEqual(self.sizes.protocols, [])


if __name__ == "__main__":
    unittest.main(verbosity=2)
