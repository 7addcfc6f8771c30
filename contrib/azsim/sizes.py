"""VM sizes, as far as quota and a guest's devices depend on them."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Size:
    cores: int
    family: str
    gpus: int = 0
    infiniband: int = 0


KNOWN = {
    "standard_hb60rs": Size(60, "standardHBSFamily", infiniband=1),
    "standard_hb120rs_v3": Size(120, "standardHBv3Family", infiniband=1),
    "standard_f2s_v2": Size(2, "standardFSv2Family"),
    "standard_d4ds_v5": Size(4, "standardDDSv5Family"),
    "standard_nc48ads_a100_v4": Size(48, "StandardNCADSA100v4Family", gpus=2),
    "standard_nd96asr_v4": Size(96, "Standard NDASv4_A100 Family", gpus=8, infiniband=8),
}
NAME = re.compile(r"standard_([a-z]+)(\d+)(?:-\d+)?([a-z]*)(?:_\w+?)??(?:_(v\d+))?")


def find(name: str) -> Size | None:
    """Any other well-formed name is read by Azure's convention, so an admin's own file works."""
    match = NAME.fullmatch(name.lower())
    if not match:
        return None
    series, cores, traits, version = match.groups("")
    family = f"standard{series.upper()}{traits.upper()}{version}Family"
    return KNOWN.get(name.lower(), Size(int(cores), family, infiniband=int("r" in traits)))
