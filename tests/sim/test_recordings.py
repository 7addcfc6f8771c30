#!/usr/bin/python3 -B
"""Real Azure traffic passes the validator, and the simulator's replies have its shapes."""

import json
import re
import unittest
import urllib.parse
from typing import Any, Iterator

import yaml

from harness import (NICS, SPEC, SUBSCRIPTION, VMS, ZONE, Answer, Json, SimulatorTest,
                     main_with_reference, record_body, validator, vm_body)

RECORDINGS = SPEC.with_name("recordings")
DNS_RECORDING = "test_CrudRecordSet_ARecord_ExpectCrudSuccessful.yaml"
# Most recordings have another api-version than the specs. The Go SDK sends read-only properties
# back, which Azure ignores. Azure sends two properties of a NIC that the spec lacks.
KNOWN_DEPARTURES = re.compile(
    r"api-version is .*|request.*(etag|provisioningState): read-only"
    r"|reply.*\.(kind|allowPort25Out): unknown property")


def exchanges(name: str) -> Iterator[Json]:
    document = yaml.load((RECORDINGS / name).read_text(), yaml.CSafeLoader)
    for interaction in document["interactions"]:
        request, response = interaction["request"], interaction["response"]
        url = urllib.parse.urlsplit(request.get("uri") or request["url"])
        text = response["body"] if "code" in response else response["body"]["string"]
        yield {"method": request["method"], "path": url.path,
               "query": dict(urllib.parse.parse_qsl(url.query)),
               "request": request.get("body") or "", "reply": json.loads(text) if text else None,
               "status": response.get("code") or response["status"]["code"],
               "headers": {name.lower() for name in response["headers"]}}


def shape(value: Any, where: str = "") -> set[str]:
    """The path and type of each value within."""
    if isinstance(value, dict):
        return {leaf for key, item in value.items() for leaf in shape(item, f"{where}.{key}")}
    if isinstance(value, list):
        return {leaf for item in value for leaf in shape(item, where + "[]")}
    return {f"{where}: {type(value).__name__}"}


class RealTraffic(unittest.TestCase):
    def test_same_api_version_passes_outright(self) -> None:
        [usages] = exchanges("test_vm_usage.yaml")
        self.assertEqual(validator().problems(usages), [])

    def test_the_rest_passes_but_for_known_departures(self) -> None:
        described = [e for file in sorted(RECORDINGS.iterdir()) for e in exchanges(file.name)
                     if validator().find(e["method"], e["path"])]
        self.assertGreater(len(described), 50)
        self.assertEqual([problem for e in described for problem in validator().problems(e)
                          if not KNOWN_DEPARTURES.fullmatch(problem)], [])


class Shapes(SimulatorTest):
    def assert_like(self, answer: Answer, recording: str, request: str,
                    differing: str = "$^") -> None:
        """Compares with the first recorded reply of that status whose request matches."""
        real = next(e for e in exchanges(recording) if e["status"] == answer.status
                    and re.search(request, f"{e['method']} {e['path']}"))
        difference = shape(answer.body) ^ shape(real["reply"])
        self.assertEqual([leaf for leaf in difference if not re.search(differing, leaf)], [])
        for header in ("azure-asyncoperation", "location"):
            self.assertEqual(header in answer.headers, header in real["headers"], header)

    async def test_vm(self) -> None:
        # The recorded VM runs Windows from a marketplace image, and has a NIC made beforehand.
        differing = r"osProfile|networkProfile|managedDisk|exactVersion"
        recording = "vm_crud_go.yaml"
        self.assert_like(await self.arm("GET", f"{VMS}/n1"), recording, "GET .*/virtualMachines/")
        accepted = await self.put_vm()
        self.assert_like(accepted, recording, "PUT .*/virtualMachines/", differing)
        await self.outcome(accepted)
        polled = await self.arm("GET", accepted.headers["Azure-AsyncOperation"])
        self.assert_like(polled, recording, "Compute/locations/.*/operations/")
        self.assert_like(await self.arm("GET", f"{VMS}/n1"), recording, "GET .*/virtualMachines/",
                         differing)
        stale = await self.arm("PUT", f"{VMS}/n1", vm_body(), {"If-Match": "invalid"})
        self.assert_like(stale, recording, "PUT .*/virtualMachines/")
        self.assert_like(await self.arm("DELETE", f"{VMS}/n1"), recording, "DELETE .*Machines/")

    async def test_nic(self) -> None:
        await self.create()
        # The recorded NIC belongs to no VM.
        differing = r"properties\.(primary|virtualMachine)|kind|allowPort25Out|defaultOutbound"
        self.assert_like(await self.arm("GET", NICS), "nic_crud_go.yaml",
                         "GET .*/networkInterfaces$", differing)

    async def test_record(self) -> None:
        path = f"{ZONE}/A/web"
        made = await self.arm("PUT", path, {"properties": {"ttl": 3600}})
        self.assert_like(made, DNS_RECORDING, "PUT .*/A/")
        self.assert_like(await self.arm("PUT", path, record_body("10.0.0.1")), DNS_RECORDING,
                         "PUT .*/A/")
        self.assert_like(await self.arm("DELETE", path), DNS_RECORDING, "DELETE .*/A/")

    async def test_usages(self) -> None:
        path = f"{SUBSCRIPTION}/providers/Microsoft.Compute/locations/westus2/usages"
        self.assert_like(await self.arm("GET", path), "test_vm_usage.yaml", "usages")


if __name__ == "__main__":
    main_with_reference()
