"""Microsoft.Network: the A records of the cluster's private zone."""

import ipaddress
import time
from typing import Iterable

from .cloud import ZONE, Cloud
from .messages import Call, Json, Refusal, Reply, precondition_holds, refuse
from .paging import page
from .resources import Record, Vm
from .routes import GROUP, Route
from .topology import Link, Zone

VERSIONS = ("2024-06-01",)
AUTOMATIC_TTL = 10
MAX_ADDRESSES = 20


def registers(cloud: Cloud, link: Link | None) -> bool:
    if link and link.registers is None:
        return cloud.settings.registers(link.vnet.location)
    return bool(link and link.registers)


def _automatic(cloud: Cloud, vms: Iterable[Vm]) -> dict[str, Record]:
    now, topology = time.time(), cloud.topology
    return {
        vm.dns_label: Record(name=vm.dns_label, addresses=[vm.nic.ip], ttl=AUTOMATIC_TTL,
                             automatic=True, etag=vm.guid, created=vm.registered)
        for vm in vms if vm.nic and vm.registered and vm.registered <= now
        and registers(cloud, topology.link_of(topology.vnet_of(vm.nic.subnet)))
    }


def all_records(cloud: Cloud) -> dict[str, Record]:
    """A manual record hides the automatic one of the same name."""
    return _automatic(cloud, cloud.vms.values()) | cloud.records


def find_record(cloud: Cloud, name: str) -> Record | None:
    namesakes = (vm for vm in cloud.vms.values() if vm.dns_label == name)
    return cloud.records.get(name) or _automatic(cloud, namesakes).get(name)


def require_zone(cloud: Cloud, call: Call, for_records: bool = False) -> Zone:
    wanted = cloud.world.resource_id(call.args["group"], ZONE, call.args["zone"]).lower()
    zone = cloud.topology.zones.get(wanted)
    if zone is None or (for_records and wanted != cloud.topology.zone_id.lower()):
        raise refuse(404, "ParentResourceNotFound", "Can not perform requested operation on "
                     f"nested resource. Parent resource '{call.args['zone']}' not found.")
    return zone


def _bare(status: int, code: str, message: str) -> Refusal:
    """This provider's own errors come without the usual envelope."""
    return Refusal(Reply(status, {"code": code, "message": message}))


def _render(cloud: Cloud, record: Record) -> Json:
    properties: Json = {"metadata": record.metadata} if record.metadata else {}
    properties |= {
        "fqdn": f"{record.name}.{cloud.world.zone}.", "ttl": record.ttl,
        "aRecords": [{"ipv4Address": address} for address in record.addresses],
        "isAutoRegistered": record.automatic,
    }
    return {"id": f"{cloud.topology.zone_id}/A/{record.name}", "name": record.name,
            "type": f"{ZONE}/A", "etag": record.etag, "properties": properties}


def _current(cloud: Cloud, call: Call) -> Record | None:
    """The record that the path names, once the request's conditions on it hold."""
    require_zone(cloud, call, for_records=True)
    name = call.args["name"]
    if call.method != "GET" and cloud.faults.strikes("zone-busy", "", name, call.method):
        raise _bare(409, "Conflict", "Another operation is pending for requested object.")
    record = find_record(cloud, name.lower())
    if not precondition_holds(call, record.etag if record else None):
        problem = "has been modified (etag mismatch)" if "if-match" in call.headers else \
            "exists already and hence cannot be created again"
        raise _bare(412, "PreconditionFailed", f"The Record set {name} {problem}.")
    return record


def _addresses(properties: Json) -> list[str]:
    try:
        found = [str(ipaddress.IPv4Address(str(entry["ipv4Address"])))
                 for entry in properties.get("aRecords", [])]
    except ValueError as error:
        raise _bare(400, "BadRequest", f"The provided ip address is not valid: {error}") from None
    if len(found) > MAX_ADDRESSES:
        raise _bare(400, "BadRequest", f"A record set holds at most {MAX_ADDRESSES} records.")
    return found


def put_record(cloud: Cloud, call: Call) -> Reply:
    old = _current(cloud, call)
    properties = call.body["properties"]
    if "ttl" not in properties:
        raise _bare(400, "BadRequest", "The record set is missing its TTL.")
    record = Record(name=call.args["name"].lower(), addresses=_addresses(properties),
                    ttl=int(properties["ttl"]), metadata=properties.get("metadata", {}))
    cloud.records[record.name] = record
    return Reply(200 if old else 201, _render(cloud, record), {"ETag": record.etag})


def get_record(cloud: Cloud, call: Call) -> Reply:
    record = _current(cloud, call)
    if record is None:
        raise _bare(404, "NotFound", f"The resource record '{call.args['name']}' does not exist "
                    f"in resource group '{call.args['group']}'.")
    return Reply(200, _render(cloud, record), {"ETag": record.etag})


def delete_record(cloud: Cloud, call: Call) -> Reply:
    record = _current(cloud, call)
    if record is None:
        return Reply(204)
    # An automatic record stays for as long as its VM does.
    cloud.records.pop(record.name, None)
    return Reply(200)


def page_size(cloud: Cloud, call: Call) -> int:
    top = int(call.query.get("$top", 100))
    if top < 1:
        raise _bare(400, "BadRequest", "The value of $top must be positive.")
    return min(top, 2 * cloud.settings.page_size)


def list_records(cloud: Cloud, call: Call) -> Reply:
    require_zone(cloud, call, for_records=True)
    horizon = time.time() - cloud.settings.list_lag
    namesakes: dict[str, list[Vm]] = {name: [] for name in cloud.records}
    for vm in cloud.vms.values():
        namesakes.setdefault(vm.dns_label, []).append(vm)

    # Only for the names on this page, or a long list would take quadratic time.
    def records(name: str) -> list[Record]:
        record = cloud.records.get(name) or _automatic(cloud, namesakes[name]).get(name)
        return [record] if record and record.created <= horizon else []

    return page(cloud, call, {name: name for name in namesakes},
                lambda name: _render(cloud, records(name)[0]), page_size(cloud, call),
                lambda name: bool(records(name)))


IN_ZONE = GROUP + ZONE + "/{zone}"
ROUTES = [
    Route("PUT", IN_ZONE + "/A/{name}", put_record, VERSIONS, "dns:write"),
    Route("GET", IN_ZONE + "/A/{name}", get_record, VERSIONS, "dns:get"),
    Route("DELETE", IN_ZONE + "/A/{name}", delete_record, VERSIONS, "dns:delete"),
    Route("GET", IN_ZONE + "/(A|ALL)", list_records, VERSIONS, "dns:list"),
]
