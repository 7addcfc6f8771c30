"""Servers on the loopback address with a token, and a list of sizes of any length and paging."""

import json
import re
import sys
import threading
from contextlib import ExitStack, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Iterable

from command import GUID, IMAGE, SOURCE

sys.path.insert(0, str(SOURCE / "contrib"))
from azsim import certificates  # noqa: E402


FACTS = {"vCPUs": "2", "MemoryGB": "4"} | {f"Capability{i}": "True" for i in range(44)}
# About 2 KB, like Azure's.
SKU = json.dumps({"resourceType": "virtualMachines", "name": "%s", "locations": ["r"],
                  "capabilities": [{"name": key, "value": value} for key, value in FACTS.items()]})


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: "Server"

    def log_message(self, *_: Any) -> None:
        pass

    def do_GET(self) -> None:
        number = re.search(r"page=(\d+)", self.path)
        is_token = "/oauth2/" in self.path
        body = ([b'{"access_token": "t", "expires_in": 3600}'] if is_token
                else self.server.sizes.page(int(number[1]) if number else 1))
        self.send_response(200)
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        for part in body:
            self.wfile.write(b"%x\r\n%b\r\n" % (len(part), part))
        self.wfile.write(b"0\r\n\r\n")

    def do_CONNECT(self) -> None:
        self.server.sizes.tunnels.append(self.path)
        self.send_error(403)


class Server(ThreadingHTTPServer):
    sizes: "SizeList"

    def finish_request(self, request: Any, client_address: Any) -> None:
        if hasattr(request, "selected_alpn_protocol"):
            self.sizes.protocols.append(request.selected_alpn_protocol())
        with suppress(OSError):  # a client that refuses a reply hangs up
            super().finish_request(request, client_address)


class SizeList(ExitStack):
    """Like Azure it offers HTTP/2, though it cannot speak it. Its plain port refuses tunnels."""

    def __init__(self, directory: Path) -> None:
        super().__init__()
        self.pages, self.sizes_on_page, self.is_endless = 1, 1, False
        self.protocols: list[str] = []
        self.tunnels: list[str] = []
        self._ca = certificates.create(directory, ["127.0.0.1"])
        context = certificates.server_context(directory)
        context.set_alpn_protocols(["h2", "http/1.1"])
        plain, secure = (self.enter_context(Server(("127.0.0.1", 0), Handler)) for _ in range(2))
        secure.socket = context.wrap_socket(secure.socket, server_side=True)
        self.plain_url = f"http://127.0.0.1:{plain.server_port}"
        self.url = f"https://127.0.0.1:{secure.server_port}"
        for server in plain, secure:
            server.sizes = self
            threading.Thread(target=server.serve_forever, args=[0.05]).start()
            self.callback(server.shutdown)

    def page(self, number: int) -> Iterable[bytes]:
        """The pool's size is the last of all."""
        is_last = number == self.pages
        names = [f"Standard_X{number}_{i}" for i in range(self.sizes_on_page - is_last)]
        items = ",".join(SKU % name for name in names + ["Standard_F2s_v2"] * is_last)
        link = json.dumps(None if is_last else f"{self.url}/?page={number + 1}")
        yield f'{{"value": [{items}], "nextLink": {link}}}'.encode()
        while self.is_endless:
            yield b" " * (1 << 20)

    def config(self, azure: str = "") -> str:
        return ("[cluster]\nname = c\nhome_region = r\ndns_zone = c.internal\n"
                f"state_dir = /dev/null/none\n[azure]\nsubscription = {GUID}\nresource_group = g\n"
                f"auth = managed-identity\nmanagement_endpoint = {self.url}\n"
                f"login_endpoint = {self.url}\nmetadata_endpoint = {self.plain_url}\n"
                f"prices_endpoint = none\nca_file = {self._ca}\n{azure}\n"
                "[region r]\nsubnet = g/v/s\n"
                f"[pool p]\nregions = r\nsize = Standard_F2s_v2\nmax_nodes = 1\nimage = {IMAGE}\n")
