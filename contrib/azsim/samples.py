"""Request bodies for resources that somebody else made."""

from .messages import Json
from .world import Subnet


def plain_vm(name: str, subnet: Subnet) -> Json:
    """A VM with an inline NIC and no custom data, whose NIC and disk go when it does."""
    key = {"path": "/home/someone/.ssh/authorized_keys", "keyData": "ssh-ed25519 AAAA"}
    address = {"name": "ip0", "properties": {"primary": True, "subnet": {"id": subnet.id}}}
    nic = {"name": f"{name}-nic",
           "properties": {"primary": True, "deleteOption": "Delete", "ipConfigurations": [address]}}
    return {"location": subnet.region, "properties": {
        "hardwareProfile": {"vmSize": "Standard_F2s_v2"},
        "storageProfile": {
            "imageReference": {"publisher": "Debian", "offer": "debian-12", "sku": "12-gen2",
                               "version": "latest"},
            "osDisk": {"createOption": "FromImage", "deleteOption": "Delete"}},
        "osProfile": {"computerName": name, "adminUsername": "someone", "linuxConfiguration": {
            "disablePasswordAuthentication": True, "ssh": {"publicKeys": [key]}}},
        "networkProfile": {"networkApiVersion": "2020-11-01",
                           "networkInterfaceConfigurations": [nic]},
    }}
