#!/usr/bin/python3 -B
"""The limits of docs/admin/limits.md: each holds to the unit, under the harness's caps."""

import json
import unittest

from command import IMAGE, PARAMETERS, CommandTest, large_config

SMALL = large_config(3, 1, 0, 1)
MIB = 1 << 20


def pool(name: str, regions: int = 1, nodes: int = 1) -> str:
    return (f"[pool {name}]\nregions = {','.join(f'r{i}' for i in range(regions))}\n"
            f"size = Standard_F2s_v2\nmax_nodes = {nodes}\nimage = {IMAGE}\n")


def with_mounts(count: int) -> str:
    return f"mounts = {','.join(f'm{i}' for i in range(count))}\n"


class Limits(CommandTest):
    def assert_limit(self, most: str, more: str, message: str) -> None:
        self.assertIn("PartitionName=sregion-held", self.slurm_lines(most))
        self.assertIn(message, self.slurm_lines(more, status=1))

    def test_bytes(self) -> None:
        self.assert_limit(SMALL.ljust(MIB, "\n"), SMALL.ljust(MIB + 1, "\n"),
                          "larger than 1048576 bytes")

    def test_a_file_without_end(self) -> None:
        self.conf.symlink_to("/dev/zero")
        self.assertIn("larger than", self.sregion("slurm-conf", "--offline", status=1))
        self.assertIn("larger than", self.sregion("init", "--from-cyclecloud=/dev/zero", status=1))

    def test_a_line(self) -> None:
        self.assert_limit(SMALL + "#" * 16384, SMALL + "#" * 16385, "longer than 16384 bytes")

    def test_regions_pools_and_mounts(self) -> None:
        for most, more in [((996, 1, 0), (997, 1, 0)), ((3, 994, 0), (3, 995, 0)),
                           ((3, 1, 993), (3, 1, 994)), ((333, 332, 332), (333, 333, 332))]:
            with self.subTest(most):
                self.assert_limit(large_config(*most, 1), large_config(*more, 1),
                                  "more than 997 regions, pools and mounts")

    def test_regions_of_a_pool(self) -> None:
        start = large_config(65, 1, 0, 1)
        self.assert_limit(start + pool("a", 64), start + pool("a", 65), "more than 64 items")

    def test_nodes(self) -> None:
        self.assert_limit(SMALL + pool("a", nodes=65530), SMALL + pool("a", nodes=65531),
                          "more than 65533 nodes")
        huge = SMALL.replace("max_nodes = 1", "max_cores = 100000000")
        self.assertIn("more than 65533 nodes", self.slurm_lines(huge, status=1))

    def test_mounts_of_a_pool(self) -> None:
        start = large_config(3, 1, 65, 1) + pool("a")
        self.assert_limit(start + with_mounts(64), start + with_mounts(65), "more than 64 items")

    def test_long_lists_in_every_pool_stay_within_the_caps(self) -> None:
        features = f"features = {','.join(f'f{i}' for i in range(100))}\n"
        pools = "".join(pool(f"a{i}") + features + with_mounts(64) for i in range(800))
        self.assertIn("PartitionName=a799", self.slurm_lines(large_config(3, 1, 190, 1) + pools))

    def test_long_values_stay_within_the_caps(self) -> None:
        for part in ("a", "a_", " a", ",", "://", ":", '"', ", '", " user="):
            mounts = "".join(f"[mount m{i}]\ntype = nfs\nsource = h:/\n"
                             f"options = x{part * (16000 // len(part))}x\n" for i in range(60))
            with self.subTest(part):
                self.assertIn("PartitionName=p0", self.slurm_lines(SMALL + mounts))

    def test_parameters(self) -> None:
        most = PARAMETERS | {f"p{i}": i for i in range(1000 - len(PARAMETERS))}
        self.assertEqual(len(self.convert(most)["unused"]), 1000 - len(PARAMETERS))
        self.assertIn("more than 1000 parameters", self.convert(most | {"one": 1}, status=1))
        text = json.dumps(PARAMETERS).encode()
        self.assertEqual(self.convert(text.ljust(MIB)), self.convert(text))
        self.assertIn("larger than 1048576 bytes", self.convert(text.ljust(MIB + 1), status=1))
        self.assertIn("p.json:1: ", self.convert(b"[" * MIB, status=1))


if __name__ == "__main__":
    unittest.main(verbosity=2)
