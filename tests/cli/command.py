"""Runs the built sregion in a directory of its own, under a cap on memory and processor time."""

import configparser
import json
import os
import resource
import subprocess
import tempfile
import unittest
from pathlib import Path
from typing import Any

SOURCE = Path(__file__).resolve().parents[2]
SREGION = Path(os.environ.get("SREGION_BUILD_DIR", SOURCE / "build")) / "cli/sregion"
MAX_DATA_BYTES = 64 << 20
MAX_CPU_SECONDS = 2

GUID = "00000000-0000-0000-0000-000000000000"
IMAGE = "Debian:debian-12:12-gen2:latest"
REST = ["--subscription", GUID, "--resource-group", "vms", "--image", IMAGE]
PARAMETERS = {
    "PrimaryRegion": "eastus", "PrimarySubnet": "net/east/nodes",
    "SecondaryRegion": "westeurope", "SecondarySubnet": "net/europe/nodes",
    "HTCMachineType": "Standard_D4ds_v5", "MaxHTCExecuteCoreCount": 40,
    "HPCMachineType": "Standard_HB60rs", "MaxHPCExecuteCoreCount": 240,
}


def large_config(regions: int, pools: int, mounts: int, nodes: int) -> str:
    """Each pool has `nodes` in each of three regions."""
    return "".join([
        "[cluster]\nname = c\nhome_region = r0\ndns_zone = c.internal\nstate_dir = /nonexistent\n",
        f"[azure]\nsubscription = {GUID}\nresource_group = g\nauth = managed-identity\n",
        *(f"[region r{i}]\nsubnet = g/v{i}/s\n" for i in range(regions)),
        *(f"[pool p{i}]\nregions = r0, r1, r{2 + i % (regions - 2)}\nsize = Standard_F2s_v2\n"
          f"max_nodes = {nodes}\nimage = {IMAGE}\ntags = team=t{i}\nfeatures = f{i}\n"
          for i in range(pools)),
        *(f"[mount m{i}]\ntype = cifs\nsource = //h/s{i}\nsource.r1 = //near/s{i}\n"
          f"options = vers=3.0\ncredentials = /etc/c{i}\npath = /data/m{i}\n"
          for i in range(mounts))])


def _cap() -> None:
    if not os.environ.get("SREGION_SANITIZERS"):  # they map terabytes
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_DATA_BYTES, MAX_DATA_BYTES))
    resource.setrlimit(resource.RLIMIT_CPU, (MAX_CPU_SECONDS, MAX_CPU_SECONDS))


def settings(text: str) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(inline_comment_prefixes=";")
    parser.read_string(text)
    return {name: dict(parser[name]) for name in parser.sections()}


class CommandTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.directory = Path(directory.name)
        self.conf = self.directory / "sregion.conf"
        self.slurm_conf = self.directory / "slurm.conf"
        self.slurm_conf.write_text("ClusterName=Lab\n")

    def sregion(self, *arguments: str, status: int = 0) -> str:
        """Returns standard output, or the message of a command that is to fail."""
        done = subprocess.run(
            [str(SREGION), *arguments], capture_output=True, preexec_fn=_cap, umask=0o077,
            cwd=self.directory, env={"SLURM_CONF": str(self.slurm_conf), "PATH": os.defpath})
        message = done.stderr.decode(errors="replace")
        self.warnings = message
        self.assertEqual(done.returncode, status, message)
        return message if status else done.stdout.decode()

    def convert(self, content: bytes | dict[str, Any], *flags: str, status: int = 0) -> Any:
        """Returns init's report, with the config in it, or its message."""
        data = content if isinstance(content, bytes) else json.dumps(content).encode()
        (self.directory / "p.json").write_bytes(data)
        said = self.sregion("init", "--from-cyclecloud=p.json", "--output=-", "--json", *flags,
                            status=status)
        return said if status else json.loads(said)

    def slurm_lines(self, config: str | bytes, status: int = 0) -> str:
        self.conf.write_bytes(config if isinstance(config, bytes) else config.encode())
        return self.sregion("slurm-conf", "--offline", status=status)
