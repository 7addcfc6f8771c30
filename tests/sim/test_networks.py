#!/usr/bin/python3 -B
"""Peerings, zones and their links, roles and images."""

import asyncio
import unittest

from dnslib import DNSRecord

from harness import GROUP, SUBSCRIPTION, ZONE, Answer, Json, SimulatorTest

VNETS = GROUP + "Microsoft.Network/virtualNetworks"
GALLERY = GROUP + "Microsoft.Compute/galleries/g/images/i/versions/1.0.0?api-version=2024-03-03"


class Bare(SimulatorTest):
    async def asyncSetUp(self) -> None:
        await super().asyncSetUp()
        self.set(network_delay=0)
        await self.server.control.do_strip()

    async def peer(self, one: str, other: str, name: str = "") -> Answer:
        return await self.arm("PUT", f"{VNETS}/{one}/virtualNetworkPeerings/{name or other}",
                              {"properties": {"remoteVirtualNetwork": {"id": f"{VNETS}/{other}"}}})

    async def peering(self, vnet: str) -> Json:
        [found] = (await self.arm("GET", f"{VNETS}/{vnet}")).body["properties"][
            "virtualNetworkPeerings"]
        return dict(found["properties"])

    async def put_vnet(self, name: str, *ranges: str) -> None:
        await self.arm("PUT", f"{VNETS}/{name}", {
            "location": "eastus", "properties": {"addressSpace": {"addressPrefixes": ranges}}})

    async def link(self, zone: str, name: str, registers: bool) -> Json:
        await self.outcome(await self.arm("PUT", zone, {"location": "global"}))
        return await self.outcome(await self.arm("PUT", f"{zone}/virtualNetworkLinks/{name}", {
            "location": "global", "properties": {"registrationEnabled": registers,
                                                 "virtualNetwork": {"id": f"{VNETS}/westus2"}}}))

    async def test_a_peering_connects_with_both_halves_and_breaks_without_one(self) -> None:
        await self.outcome(await self.peer("westus2", "eastus"))
        self.assertEqual((await self.peering("westus2"))["peeringState"], "Initiated")
        self.assertEqual([s.region for s in self.cloud.topology.cut_off()], ["eastus"])
        await self.outcome(await self.peer("eastus", "westus2"))
        self.assertEqual((await self.peering("westus2"))["peeringState"], "Connected")
        self.assertEqual(self.cloud.topology.cut_off(), [])
        await self.put_vnet("eastus", "127.2.0.0/16", "fd00::/48")
        self.assertEqual((await self.peering("westus2"))["peeringSyncLevel"], "LocalNotInSync")
        await self.arm("DELETE", f"{VNETS}/eastus/virtualNetworkPeerings/westus2")
        self.assertEqual((await self.peering("westus2"))["peeringState"], "Disconnected")
        self.assertEqual((await self.peer("eastus", "westus2")).error,
                         (400, "RemotePeeringIsDisconnected"))

    async def test_overlaps_and_twins_are_refused(self) -> None:
        await self.outcome(await self.peer("westus2", "eastus"))
        await self.put_vnet("third", "127.2.128.0/24")
        for answer, code in (
                (await self.peer("eastus", "third"), "VnetAddressSpacesOverlap"),
                (await self.peer("third", "westus2"),
                 "VnetAddressSpaceOverlapsWithAlreadyPeeredVnet"),
                (await self.peer("westus2", "eastus", "twin"),
                 "AnotherPeeringAlreadyReferencesRemoteVnet")):
            self.assertEqual(answer.error, (400, code))

    async def test_usages_count_addresses(self) -> None:
        self.set(subnet_size=7)
        await self.create()
        [usage] = (await self.arm("GET", f"{VNETS}/westus2/usages")).body["value"]
        self.assertEqual((usage["currentValue"], usage["limit"]), (1, 7))

    async def test_a_zone_answers_only_through_a_link(self) -> None:
        async def authorities() -> list[str]:
            question = DNSRecord.question("zone.example", "SOA")
            reply = DNSRecord.parse(await asyncio.to_thread(question.send, *self.dns, timeout=30))
            return [str(record.rdata.mname) for record in reply.rr]

        self.assertEqual((await self.arm("GET", ZONE)).error, (404, "ResourceNotFound"))
        self.assertEqual(await authorities(), [])
        self.assertEqual(await self.link(ZONE, "a", True), {"status": "Succeeded"})
        self.assertEqual(await authorities(), ["azureprivatedns.net."])
        again = await self.arm("PUT", ZONE, {"location": "global"}, {"If-None-Match": "*"})
        self.assertEqual((again.status, again.body), (202, {}))
        self.assertEqual((await self.outcome(again))["error"]["code"], "PreconditionFailed")

    async def test_a_network_registers_in_one_zone_and_has_one_link_to_each(self) -> None:
        await self.link(ZONE + ".other", "a", True)
        self.assertIn("auto-registration", (await self.link(ZONE, "a", True))["error"]["message"])
        self.assertEqual((await self.link(ZONE, "a", False))["status"], "Succeeded")
        self.assertIn("already linked", (await self.link(ZONE, "b", False))["error"]["message"])

    async def test_roles_bind_by_action_scope_and_reference(self) -> None:
        role = {"Actions": ["*/read", "Microsoft.Network/*"], "NotActions": ["*/peer/action"]}
        await self.server.control.do_roles([(role, "rg")])
        self.assertEqual((await self.put_vm()).error, (403, "AuthorizationFailed"))
        self.assertEqual((await self.peer("westus2", "eastus")).error,
                         (403, "LinkedAuthorizationFailed"))
        self.assertEqual((await self.arm(
            "GET", SUBSCRIPTION + "/providers/Microsoft.Compute/virtualMachines")).status, 403)
        [held] = (await self.arm("GET", f"{VNETS}/eastus/providers/Microsoft.Authorization"
                                 "/permissions?api-version=2022-04-01")).body["value"]
        self.assertEqual((held["actions"], held["notActions"]), tuple(role.values()))

    async def test_a_missing_image_shows_in_reads_and_creates(self) -> None:
        await self.fault("no-image", region="westus2")
        profile = (await self.arm("GET", GALLERY)).body["properties"]["publishingProfile"]
        self.assertEqual([region["name"] for region in profile["targetRegions"]], ["Eastus"])
        self.assertEqual((await self.put_vm()).error, (404, "PlatformImageNotFound"))


if __name__ == "__main__":
    unittest.main()
