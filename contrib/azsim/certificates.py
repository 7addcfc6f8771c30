"""A throwaway certificate authority, and the services' certificate."""

import ipaddress
import ssl
import subprocess
from pathlib import Path


def _alternative_name(name: str) -> str:
    try:
        return f"IP:{ipaddress.ip_address(name)}"
    except ValueError:
        return f"DNS:{name}"


def _issue(directory: Path, name: str, *options: str) -> None:
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
         "-nodes", "-days", "30", "-subj", f"/CN=azsim {name}", "-keyout", f"{name}.key",
         "-out", f"{name}.pem", *options], cwd=directory, check=True, capture_output=True)


def create(directory: Path, names: list[str]) -> Path:
    """Returns the file that clients must trust."""
    # Python 3.13 trusts no authority without it.
    _issue(directory, "ca", "-addext", "keyUsage=critical,keyCertSign")
    _issue(directory, "server", "-CA", "ca.pem", "-CAkey", "ca.key",
           "-addext", "basicConstraints=critical,CA:FALSE",
           "-addext", "subjectAltName=" + ",".join(map(_alternative_name, names)))
    return directory / "ca.pem"


def server_context(directory: Path) -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(directory / "server.pem", directory / "server.key")
    return context
