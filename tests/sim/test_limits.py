#!/usr/bin/python3 -B
"""Rate limits, and the settings that shape them."""

import unittest
from unittest import mock

from harness import VMS, ZONE, SimulatorTest, record_body

from azsim.limits import Meter
from azsim.settings import Settings


class Limits(SimulatorTest):
    async def test_first_write_has_the_recorded_headers(self) -> None:
        headers = (await self.put_vm()).headers
        prefix = "x-ms-ratelimit-remaining-"
        self.assertEqual(headers[prefix + "subscription-writes"], "199")
        self.assertEqual(headers[prefix + "subscription-global-writes"], "2999")
        self.assertEqual(headers[prefix + "resource"], "Microsoft.Compute/PutVMSubscriptionMaximum;"
                         "1499,Microsoft.Compute/PutVMResource;11")

    async def test_front_door_has_a_bucket_for_each_kind(self) -> None:
        self.set(arm_writes=1, arm_writes_refill=0.001)
        await self.put_vm("a")
        refused = await self.put_vm("b")
        self.assertEqual(refused.error, (429, "SubscriptionRequestsThrottled"))
        self.assertGreater(int(refused.headers["Retry-After"]), 900)
        self.assertEqual(await self.names("vms"), ["a"])
        self.assertEqual((await self.arm("DELETE", f"{VMS}/a")).status, 202)
        self.set(rate_limits="no")
        self.assertEqual((await self.put_vm("b")).status, 201)

    async def test_compute_limits_each_vm(self) -> None:
        answers = [await self.put_vm() for _ in range(13)]
        self.assertEqual([answer.status for answer in answers], [201] + [200] * 11 + [429])
        self.assertEqual(answers[-1].error, (429, "OperationNotAllowed"))
        self.assertEqual(answers[-1].body["error"]["details"][0]["code"], "TooManyRequests")
        self.assertEqual((await self.put_vm("other")).status, 201)

    async def test_zone_takes_sixty_creates_a_minute(self) -> None:
        body = record_body("10.0.0.1")
        answers = [await self.arm("PUT", f"{ZONE}/A/n{n}", body) for n in range(61)]
        self.assertEqual([answer.status for answer in answers], [201] * 60 + [429])
        self.assertEqual(answers[-1].headers["Retry-After"], "10")
        self.assertEqual((await self.arm("PUT", f"{ZONE}/A/n0", body)).status, 200)
        self.assertEqual((await self.arm("DELETE", f"{ZONE}/A/n0")).status, 200)

    async def test_inline_nics_can_use_the_network_budget(self) -> None:
        self.set(network_writes=1, nic_uses_network_budget="yes")
        self.assertEqual([(await self.put_vm(name)).status for name in "ab"], [201, 429])


class Shapes(unittest.TestCase):
    def test_two_a_minute(self) -> None:
        times = [0, 20, 25, 35, 61, 62]
        expected = {"bucket": [0, 20, 35, 61], "fixed": [0, 20, 61, 62], "sliding": [0, 20, 61]}
        for shape, passing in expected.items():
            meter = Meter(since=0)
            with self.subTest(shape), mock.patch("time.monotonic", side_effect=times):
                self.assertEqual([t for t in times if not meter.take(shape, 2, 60)], passing)

    def test_one_bad_setting_changes_nothing(self) -> None:
        settings = Settings()
        for key, value in [("nope", "1"), ("page_size", "0"), ("page_size", "1.5"),
                           ("boot_delay", "-1"), ("guests", "maybe"), ("dns_window", "round")]:
            with self.subTest(key), self.assertRaisesRegex(ValueError, key):
                settings.update({"list_lag": "5", key: value})
        self.assertEqual(settings, Settings())


if __name__ == "__main__":
    unittest.main()
