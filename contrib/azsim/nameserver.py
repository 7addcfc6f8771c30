"""The DNS server that Azure gives to a virtual network. It forwards nothing."""

import asyncio
import ipaddress
from typing import cast

from dnslib import QTYPE, RCODE, RR, SOA, A, DNSError, DNSRecord

from . import network, privatedns
from .cloud import Cloud
from .resources import Record

NEGATIVE_TTL = 10


def _sees_zone(cloud: Cloud, peer: str) -> bool:
    """Whoever is not in a subnet counts as in the home network."""
    topology, address = cloud.topology, ipaddress.ip_address(peer)
    vnets = (topology.vnet_of(s) for s in cloud.world.subnets if address in s.network)
    return topology.link_of(next(vnets, topology.home)) is not None


def _lookup(cloud: Cloud, name: str, peer: str) -> Record | None:
    if name in cloud.world.hosts:
        return Record(name=name, addresses=[cloud.world.hosts[name]], ttl=NEGATIVE_TTL)
    suffix = "." + cloud.world.zone.lower()
    if name.endswith(suffix):
        return privatedns.find_record(cloud, name.removesuffix(suffix))
    return _lookup_internal(cloud, name, peer)


def _lookup_internal(cloud: Cloud, name: str, peer: str) -> Record | None:
    """Azure's own names for VMs resolve only within one virtual network."""
    host, _, suffix = name.partition(".")
    asker = next((nic for nic in cloud.nics.values() if nic.ip == peer), None)
    if asker is None or suffix != network.dns_suffix(asker.subnet):
        return None
    for vm in cloud.vms.values():
        if vm.nic and vm.power == "running" and vm.dns_label == host \
                and vm.nic.subnet.vnet_id == asker.subnet.vnet_id:
            return Record(name=name, addresses=[vm.nic.ip], ttl=NEGATIVE_TTL)
    return None


def answer(cloud: Cloud, packet: bytes, peer: str) -> bytes:
    query = DNSRecord.parse(packet)
    reply = query.reply()
    name = str(query.q.qname).rstrip(".").lower()
    zone = cloud.world.zone.lower()
    in_zone = f".{name}".endswith(f".{zone}")
    if in_zone and not _sees_zone(cloud, peer):
        reply.header.rcode = RCODE.NXDOMAIN
        return bytes(reply.pack())
    record = _lookup(cloud, name, peer)
    if record is None:
        reply.header.rcode = RCODE.NOERROR if name == zone else RCODE.NXDOMAIN
    elif query.q.qtype == QTYPE.A:
        for address in record.addresses:
            reply.add_answer(RR(query.q.qname, QTYPE.A, rdata=A(address), ttl=record.ttl))
    if not reply.rr and in_zone:
        soa = SOA("azureprivatedns.net", "azureprivatedns-host.microsoft.com",
                  (1, 3600, 300, 2419200, NEGATIVE_TTL))
        add = reply.add_answer if (name, query.q.qtype) == (zone, QTYPE.SOA) else reply.add_auth
        add(RR(cloud.world.zone, QTYPE.SOA, rdata=soa, ttl=NEGATIVE_TTL))
    return bytes(reply.pack())


class NameServer(asyncio.DatagramProtocol):
    _transport: asyncio.DatagramTransport

    def __init__(self, cloud: Cloud) -> None:
        self._cloud = cloud

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.DatagramTransport, transport)

    def datagram_received(self, data: bytes, addr: tuple[str, int]) -> None:
        try:
            self._transport.sendto(answer(self._cloud, data, addr[0]), addr)
        except DNSError:
            # Real servers drop what they cannot parse.
            return
