#!/usr/bin/python3 -B
"""The validator passes what is right, and can fail."""

import contextlib
import io
import json
import os
import tempfile
import unittest
from pathlib import Path
from unittest import mock

from harness import VMS, ZONE, Json, main_with_reference, validator, vm_body

from azsim.validate import validate_log


def exchange(**changes: object) -> Json:
    return {"method": "PUT", "path": f"{VMS}/n1", "query": {"api-version": "2024-07-01"},
            "request": json.dumps(vm_body()), "status": 201, "reply": vm_body(), **changes}


def with_property(path: str, value: object) -> Json:
    body = parent = vm_body()
    *keys, last = path.split(".")
    for key in keys:
        parent = parent[key]
    parent[last] = value
    return body


class Findings(unittest.TestCase):
    def assert_finds(self, text: str, **changes: object) -> None:
        [problem] = validator().problems(exchange(**changes))
        self.assertIn(text, problem)

    def test_good_exchange_and_open_enum_pass(self) -> None:
        body = with_property("properties.hardwareProfile.vmSize", "Standard_D4ds_v5")
        self.assertEqual(validator().problems(exchange(request=json.dumps(body))), [])

    def test_request_bodies(self) -> None:
        for path, value, text in [
            ("properties.storageProfile.osDisk.deleteOptions", "Delete", "unknown property"),
            ("properties.vmId", "x", "read-only"),
            ("properties.instanceView", {}, "read-only"),
            ("properties.storageProfile.osDisk.caching", "Sometimes", "is not one of"),
            ("properties.storageProfile.osDisk.diskSizeGB", True, "not of type integer"),
            ("properties.storageProfile.osDisk.diskSizeGB", 2**31, "out of range"),
            ("properties.storageProfile.osDisk", {}, "createOption: required"),
            ("tags", {"n": 1}, "not of type string"),
            ("zones", [1], "zones[0]"),
        ]:
            with self.subTest(path):
                self.assert_finds(text, request=json.dumps(with_property(path, value)))
        self.assert_finds("not JSON", request="{")

    def test_urls(self) -> None:
        self.assert_finds("no such operation", path=f"{VMS}/n1/explode")
        self.assert_finds("api-version is", query={"api-version": "2020-01-01"})
        self.assert_finds("unknown query", query={"api-version": "2024-07-01", "force": "true"})
        self.assert_finds("recordType", method="DELETE", path=f"{ZONE}/B/x", request="", status=204,
                          query={"api-version": "2024-06-01"}, reply=None)

    def test_replies(self) -> None:
        self.assert_finds("reply.ip: unknown property", reply=with_property("ip", "10.0.0.1"))
        self.assert_finds("not a date", reply=with_property("properties.timeCreated", "today"))
        self.assert_finds("status 202", status=202)
        self.assert_finds("reply.code: unknown property", status=404, reply={"code": "NotFound"})


class Status(unittest.TestCase):
    def status(self, logged: Json, **environment: str) -> int:
        with tempfile.NamedTemporaryFile("w") as log, mock.patch.dict(os.environ, environment), \
                contextlib.redirect_stderr(io.StringIO()):
            print(json.dumps(logged), file=log, flush=True)
            return validate_log(Path(log.name))

    def test_findings_fail(self) -> None:
        self.assertEqual([self.status(exchange(status=code)) for code in (201, 202)], [0, 1])

    def test_absent_specs_skip_except_in_ci(self) -> None:
        self.assertEqual([self.status(exchange(), SREGION_SHARED="/nonexistent", CI=ci)
                          for ci in ("", "true")], [77, 1])


if __name__ == "__main__":
    main_with_reference()
