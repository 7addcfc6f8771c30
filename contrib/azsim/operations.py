"""Work that goes on after the reply, and the URLs that report on it."""

import secrets
import time
import uuid
from dataclasses import dataclass, field

from .messages import Call, Json, Reply, refuse, timestamp

# Brings the URL to the longest seen in real traffic.
CERTIFICATE = secrets.token_urlsafe(2120)


@dataclass
class Operation:
    provider: str
    location: str
    node: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    signature: str = field(default_factory=lambda: secrets.token_urlsafe(256))
    started: float = field(default_factory=time.time)
    ended: float | None = None
    status: str = "InProgress"
    error: Json | None = None

    def finish(self, status: str = "Succeeded", error: Json | None = None) -> None:
        if self.ended is None:
            self.status, self.error, self.ended = status, error, time.time()

    def headers(self, call: Call, retry_after: int) -> dict[str, str]:
        """The headers of the reply that accepts the work."""
        url = (f"{call.base}/subscriptions/{call.args['subscription']}/providers/{self.provider}"
               f"/locations/{self.location}/operations/{self.id}"
               f"?api-version={call.query['api-version']}&t={int(self.started * 1e7)}"
               f"&c={CERTIFICATE}&s={self.signature}&h={self.signature[:43]}")
        headers = {"Azure-AsyncOperation": url, "Azure-AsyncNotification": "Enabled"}
        if call.method != "PUT":
            headers["Location"] = url + "&monitor=true"
        return headers | _retry_header(retry_after)

    def poll(self, call: Call, retry_after: int) -> Reply:
        if (call.query.get("s"), call.query.get("c")) != (self.signature, CERTIFICATE):
            raise refuse(400, "InvalidAsyncOperationSignature", "The URL's signature is not valid.")
        headers = _retry_header(retry_after) if self.ended is None else {}
        if "monitor" not in call.query:
            return Reply(200, self._status(), headers)
        if self.error:
            return Reply(500, {"error": self.error})
        return Reply(202 if self.ended is None else 200, None, headers)

    def _status(self) -> Json:
        body: Json = {"status": self.status}
        if self.provider == "Microsoft.Compute":
            body |= {"startTime": timestamp(self.started), "name": self.id}
            if self.ended is not None:
                body["endTime"] = timestamp(self.ended)
        if self.error:
            body["error"] = self.error
        return body


def _retry_header(seconds: int) -> dict[str, str]:
    return {"Retry-After": str(seconds)} if seconds else {}
