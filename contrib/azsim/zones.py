"""Microsoft.Network: private zones and their links. A write is accepted first, and judged later."""

import asyncio
from typing import Callable

from .cloud import ZONE, Cloud
from .messages import Call, Json, Reply, precondition_holds, refuse
from .operations import Operation
from .paging import page
from .privatedns import IN_ZONE, VERSIONS, all_records, page_size, registers, require_zone
from .routes import GROUP, Route
from .topology import Link, Zone

STATUSES = "Microsoft.Network/privateDnsOperationStatuses"

# Does the work, or returns the code and the message of why not.
Work = Callable[[], tuple[str, str] | None]


def _accept(cloud: Cloud, call: Call, work: Work) -> Reply:
    async def run(operation: Operation) -> None:
        await asyncio.sleep(cloud.settings.network_delay)
        if error := work():
            operation.finish("Failed", {"code": error[0], "message": error[1]})
        operation.finish()

    operation = cloud.begin("Microsoft.Network", "global", call.args["name"])
    cloud.spawn(run(operation))
    url = (call.base + cloud.world.resource_id(call.args["group"], STATUSES, operation.id)
           + f"?api-version={call.query['api-version']}")
    wait = cloud.settings.poll_retry_after
    return Reply(202, {}, {"Azure-AsyncOperation": url} | ({"Retry-After": str(wait)} if wait
                                                           else {}))


def get_status(cloud: Cloud, call: Call) -> Reply:
    operation = cloud.operations.get(call.args["operation"])
    if operation is None:
        raise refuse(404, "NotFound", "The operation was not found.")
    return Reply(200 if operation.ended else 202, {"status": operation.status}
                 | ({"error": operation.error} if operation.error else {}))


def get_zone(cloud: Cloud, call: Call) -> Reply:
    zone = cloud.require(cloud.topology.zones, ZONE, call)
    records = all_records(cloud) if zone.id.lower() == cloud.topology.zone_id.lower() else {}
    return Reply(200, {
        "id": zone.id, "name": zone.name, "type": ZONE, "location": "global", "tags": zone.tags,
        "properties": {"maxNumberOfRecordSets": 25000, "provisioningState": "Succeeded",
                       "numberOfRecordSets": 1 + len(records)},
    })


def _check_location(call: Call) -> None:
    if call.body.get("location", "").lower() != "global":
        raise refuse(400, "LocationNotAvailableForResourceType",
                     "The only available region for this resource type is 'global'.")


def put_zone(cloud: Cloud, call: Call) -> Reply:
    def work() -> tuple[str, str] | None:
        zone = cloud.find(cloud.topology.zones, ZONE, call)
        if not precondition_holds(call, zone.guid if zone else None):
            return "PreconditionFailed", f"The Zone {call.args['name']} exists already."
        zone = zone or Zone(id=cloud.id_of(ZONE, call), location="global", tags={})
        zone.tags = call.body.get("tags", {})
        cloud.topology.zones[zone.id.lower()] = zone
        return None

    _check_location(call)
    return _accept(cloud, call, work)


def _render_link(cloud: Cloud, zone: Zone, link: Link) -> Json:
    return {
        "id": f"{zone.id}/virtualNetworkLinks/{link.name}", "name": link.name,
        "type": f"{ZONE}/virtualNetworkLinks", "location": "global", "tags": link.tags,
        "properties": {
            "provisioningState": "Succeeded", "virtualNetworkLinkState": "Completed",
            "registrationEnabled": registers(cloud, link), "virtualNetwork": {"id": link.vnet.id},
        },
    }


def list_links(cloud: Cloud, call: Call) -> Reply:
    zone = require_zone(cloud, call)
    return page(cloud, call, zone.links, lambda link: _render_link(cloud, zone, link),
                page_size(cloud, call))


def _conflict(cloud: Cloud, zone: Zone, link: Link) -> tuple[str, str] | None:
    for other in cloud.topology.zones.values():
        rival = other.link_to(link.vnet)
        if rival is None or (other is zone and rival.name.lower() == link.name.lower()):
            continue
        if other is zone:
            return "Conflict", (f"Private zone '{zone.name}' is already linked to the virtual "
                                f"network '{link.vnet.id}'.")
        if other.name.lower() == zone.name.lower():
            return "BadRequest", ("A virtual network cannot be linked to multiple zones with "
                                  "overlapping namespaces.")
        if link.registers and registers(cloud, rival):
            return "Conflict", ("A virtual network can only be linked to 1 Private DNS zone(s) "
                                "with auto-registration enabled; conflicting Private DNS zone is "
                                f"{other.id}")
    return None


def put_link(cloud: Cloud, call: Call) -> Reply:
    zone, name = require_zone(cloud, call), call.args["name"]
    _check_location(call)
    properties = call.body["properties"]
    vnet = cloud.topology.vnets.get(properties["virtualNetwork"]["id"].lower())
    if vnet is None:
        raise refuse(400, "BadRequest", "The virtual network resource was not found.")
    link = Link(name=name, vnet=vnet, registers=bool(properties["registrationEnabled"]),
                tags=call.body.get("tags", {}))

    def work() -> tuple[str, str] | None:
        if not precondition_holds(call, name if name.lower() in zone.links else None):
            return "PreconditionFailed", f"The Virtual Network link {name} exists already."
        error = _conflict(cloud, zone, link)
        if error is None:
            zone.links[name.lower()] = link
        return error

    return _accept(cloud, call, work)


def delete_link(cloud: Cloud, call: Call) -> Reply:
    return Reply(200 if require_zone(cloud, call).links.pop(call.args["name"].lower(), None)
                 else 204)


LINKS = IN_ZONE + "/virtualNetworkLinks"
ROUTES = [
    Route("GET", GROUP + ZONE + "/{name}", get_zone, VERSIONS, "dns:get"),
    Route("PUT", GROUP + ZONE + "/{name}", put_zone, VERSIONS, "dns:write"),
    Route("GET", LINKS, list_links, VERSIONS, "dns:list"),
    Route("PUT", LINKS + "/{name}", put_link, VERSIONS, "dns:write"),
    Route("DELETE", LINKS + "/{name}", delete_link, VERSIONS, "dns:delete"),
    Route("GET", GROUP + STATUSES + "/{operation}", get_status, VERSIONS, "dns:get"),
]
