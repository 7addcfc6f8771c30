"""Microsoft.Compute: managed disks."""

from .cloud import DISK, Cloud
from .messages import Call, Json, Reply, refuse, timestamp
from .paging import list_resources
from .resources import Disk
from .routes import GROUP, SUBSCRIPTION, Route

# Disks are versioned apart from VMs.
VERSIONS = ("2023-04-02", "2023-10-02", "2024-03-02")


def render(disk: Disk) -> Json:
    body: Json = {
        "name": disk.name, "id": disk.id, "type": DISK, "location": disk.location,
        "properties": {
            "osType": "Linux", "creationData": {"createOption": "FromImage"},
            "diskSizeGB": disk.size_gb, "timeCreated": timestamp(disk.created),
            "provisioningState": "Succeeded", "uniqueId": disk.guid,
            "diskState": "Attached" if disk.vm_id else "Unattached",
        },
    }
    optional = {"tags": disk.tags, "managedBy": disk.vm_id}
    return body | {key: value for key, value in optional.items() if value}


def get_disk(cloud: Cloud, call: Call) -> Reply:
    return Reply(200, render(cloud.require(cloud.disks, DISK, call)))


def list_disks(cloud: Cloud, call: Call) -> Reply:
    return list_resources(cloud, call, cloud.disks, render)


def delete_disk(cloud: Cloud, call: Call) -> Reply:
    disk = cloud.find(cloud.disks, DISK, call)
    if disk is None:
        return Reply(204)
    if disk.vm_id:
        raise refuse(409, "OperationNotAllowed",
                     f"Disk {disk.name} is attached to VM {disk.vm_id}.")
    del cloud.disks[disk.id.lower()]
    operation = cloud.begin("Microsoft.Compute", disk.location, disk.name)
    operation.finish()
    return Reply(202, None, operation.headers(call, cloud.settings.poll_retry_after))


ROUTES = [
    Route("GET", GROUP + DISK + "/{name}", get_disk, VERSIONS, "compute:LowCostGet"),
    Route("DELETE", GROUP + DISK + "/{name}", delete_disk, VERSIONS, "compute:DeleteVM"),
    Route("GET", GROUP + DISK, list_disks, VERSIONS, "compute:HighCostGet"),
    Route("GET", SUBSCRIPTION + DISK, list_disks, VERSIONS, "compute:HighCostGet"),
]
