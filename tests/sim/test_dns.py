#!/usr/bin/python3 -B
"""Private DNS, through its API and through the name server."""

import asyncio
import unittest

from dnslib import RCODE, DNSRecord

from harness import ZONE, SimulatorTest, record_body


class Zone(SimulatorTest):
    async def query(self, name: str, kind: str = "A") -> DNSRecord:
        question = DNSRecord.question(f"{name}.zone.example", kind)
        return DNSRecord.parse(await asyncio.to_thread(question.send, *self.dns, timeout=30))

    async def resolve(self, name: str) -> list[str]:
        return [str(record.rdata) for record in (await self.query(name)).rr]

    async def test_record_lifetime(self) -> None:
        path = f"{ZONE}/A/Web"
        made = await self.arm("PUT", path, record_body("10.0.0.1", metadata={"owner": "me"}))
        self.assertEqual((made.status, made.body["properties"]["metadata"]), (201, {"owner": "me"}))
        self.assertEqual((await self.arm("PUT", path, record_body("10.0.0.2"))).status, 200)
        self.assertEqual(await self.resolve("WEB"), ["10.0.0.2"])
        self.assertEqual((await self.query("web", "AAAA")).header.rcode, RCODE.NOERROR)
        self.assertEqual([(await self.arm("DELETE", path)).status for _ in "12"], [200, 204])
        missing = await self.query("web")
        self.assertEqual((missing.header.rcode, missing.auth[0].ttl), (RCODE.NXDOMAIN, 10))

    async def test_conditions_fail_with_a_bare_error(self) -> None:
        path, body = f"{ZONE}/A/web", record_body("10.0.0.1")
        etag = (await self.arm("PUT", path, body, {"If-None-Match": "*"})).body["etag"]
        for answer in (await self.arm("PUT", path, body, {"If-None-Match": "*"}),
                       await self.arm("DELETE", path, None, {"If-Match": "stale"})):
            self.assertEqual((answer.status, answer.body["code"]), (412, "PreconditionFailed"))
        self.assertEqual((await self.arm("DELETE", path, None, {"If-Match": etag})).status, 200)
        self.assertEqual((await self.arm("GET", path)).body["code"], "NotFound")

    async def test_bad_address_and_wrong_zone(self) -> None:
        self.assertEqual((await self.arm("PUT", f"{ZONE}/A/a", record_body("10.0.0"))).status, 400)
        self.assertEqual((await self.arm("GET", f"{ZONE}x/A/a")).error,
                         (404, "ParentResourceNotFound"))

    async def test_manual_record_hides_the_automatic_one(self) -> None:
        await self.create()
        [listed] = (await self.arm("GET", f"{ZONE}/A")).body["value"]
        self.assertTrue(listed["properties"]["isAutoRegistered"])
        await self.arm("PUT", f"{ZONE}/A/n1", record_body("10.9.9.9"))
        self.assertEqual(await self.resolve("n1"), ["10.9.9.9"])
        await self.arm("DELETE", f"{ZONE}/A/n1")
        self.assertEqual(await self.resolve("n1"), ["127.1.0.4"])
        await self.delete()
        self.assertEqual(await self.resolve("n1"), [])

    async def test_autoregistration_is_for_each_link(self) -> None:
        self.set(autoregistration="eastus")
        await self.create("west", "westus2")
        await self.create("east", "eastus")
        self.assertEqual(await self.names("records"), ["east"])
        links = (await self.arm("GET", f"{ZONE}/virtualNetworkLinks")).body["value"]
        self.assertEqual({link["name"]: link["properties"]["registrationEnabled"]
                          for link in links}, {"eastus": True, "westus2": False})

    async def test_autoregistration_can_be_late(self) -> None:
        self.set(autoregistration_rate=0.1)
        await self.create("first")
        await self.create("second")
        self.set(autoregistration_rate=0, autoregistration_delay=600)
        await self.create("third")
        self.assertEqual(await self.names("records"), ["first"])

    async def test_top_sets_the_page_size(self) -> None:
        for name in "abc":
            await self.arm("PUT", f"{ZONE}/A/{name}", record_body("10.0.0.1"))
        self.assertEqual(await self.pages(f"{ZONE}/A?$top=2"), [["a", "b"], ["c"]])
        self.assertEqual((await self.arm("GET", ZONE)).body["properties"]["numberOfRecordSets"], 4)


if __name__ == "__main__":
    unittest.main()
