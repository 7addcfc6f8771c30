"""Azure's rate limits: Resource Manager's front door, then each provider's own."""

import collections
import json
import math
import time
from dataclasses import dataclass, field

from .messages import Refusal, refuse
from .settings import Settings

# Capacity for one resource and for the subscription in a region. A third refills each minute.
COMPUTE_POLICIES = {
    "PutVM": (12, 1500),
    "UpdateVM": (12, 1500),
    "DeleteVM": (12, 1500),
    "LowCostGet": (36, 24000),
    "HighCostGet": (0, 900),
    "GetOperation": (45, 15000),
    "GetUsages": (0, 360),
}
DNS_READS = {"get": 200, "list": 100}
NETWORK_READS = 10000
NETWORK_PERIOD = 300
ALL_PRINCIPALS = 15


@dataclass
class Meter:
    """Counts requests. It stores what is used, so that a limit can change at any time."""

    used: float = 0.0
    since: float = field(default_factory=time.monotonic)
    times: collections.deque[float] = field(default_factory=collections.deque)

    def take(self, shape: str, limit: int, period: float) -> float:
        """Counts one request and returns 0, or returns the seconds until one would pass."""
        now = time.monotonic()
        if shape == "bucket":
            self.used = max(0.0, self.used - (now - self.since) * limit / period)
            self.since = now
            wait = (self.used + 1 - limit) * period / limit
        else:
            self._expire(shape, now, period)
            wait = self.times[0] + period - now if self.used >= limit else 0
        if wait > 0:
            return wait
        self.used += 1
        if shape != "bucket":
            self.times.append(now)
        return 0

    def _expire(self, shape: str, now: float, period: float) -> None:
        while self.times and self.times[0] + period <= now:
            if shape == "fixed":
                self.times.clear()
            else:
                self.times.popleft()
        self.used = len(self.times)


def throttled(refusal: Refusal, wait: float) -> Refusal:
    refusal.reply.headers["Retry-After"] = str(math.ceil(wait))
    return refusal


def arm_throttled(kind: str, wait: float) -> Refusal:
    return throttled(refuse(
        429, "SubscriptionRequestsThrottled",
        f"Number of '{kind}' requests for the subscription exceeded the limit. "
        f"Please try again after '{math.ceil(wait)}' seconds."), wait)


def compute_throttled(policy: str, limit: int, wait: float) -> Refusal:
    detail = json.dumps({"operationGroup": policy, "allowedRequestCount": limit})
    return throttled(refuse(
        429, "OperationNotAllowed",
        "The server rejected the request because too many requests have been received for this "
        "subscription.",
        details=[{"code": "TooManyRequests", "target": policy, "message": detail}]), wait)


class Limits:
    """Each method counts one request and returns its headers, or raises a 429."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._meters: dict[tuple[str, ...], Meter] = collections.defaultdict(Meter)

    def _take(self, key: tuple[str, ...], shape: str, limit: int,
              period: float) -> tuple[int, float]:
        if not self._settings.rate_limits:
            return limit - 1, 0
        meter = self._meters[key]
        wait = meter.take(shape, limit, period)
        return max(0, int(limit - meter.used)), wait

    def front_door(self, method: str) -> dict[str, str]:
        kind = {"GET": "reads", "DELETE": "deletes"}.get(method, "writes")
        size, refill = self._settings.arm_writes, self._settings.arm_writes_refill
        if kind == "reads":
            size, refill = self._settings.arm_reads, self._settings.arm_reads_refill
        left, wait = self._take(("arm", kind), "bucket", size, size / refill)
        if wait:
            raise arm_throttled(kind, wait)
        prefix = "x-ms-ratelimit-remaining-subscription"
        return {f"{prefix}-{kind}": str(left),
                f"{prefix}-global-{kind}": str(left + size * (ALL_PRINCIPALS - 1))}

    def compute(self, policy: str, region: str, resource: str) -> dict[str, str]:
        each, total = COMPUTE_POLICIES[policy]
        scopes = [(f"{policy}SubscriptionMaximum", region, total)]
        if each:
            scopes.append((f"{policy}Resource", resource, each))
        remaining = []
        for name, scope, limit in scopes:
            left, wait = self._take((name, scope), "bucket", limit, 180)
            if wait:
                raise compute_throttled(name, limit, wait)
            remaining.append(f"Microsoft.Compute/{name};{left}")
        return {"x-ms-ratelimit-remaining-resource": ",".join(remaining)}

    def network(self, kind: str, region: str) -> dict[str, str]:
        limit = NETWORK_READS if kind == "read" else self._settings.network_writes
        _, wait = self._take(("network", kind, region), "sliding", limit, NETWORK_PERIOD)
        if wait:
            raise throttled(refuse(429, "RetryableError", "A retryable error occurred.", details=[
                {"code": "TooManyRequests", "message": f"Too many {kind} calls in {region}."}
            ]), wait)
        return {}

    def dns(self, kind: str) -> dict[str, str]:
        settings = self._settings
        limit = DNS_READS.get(kind, settings.dns_writes)
        _, wait = self._take(("dns", kind), settings.dns_window, limit, settings.dns_period)
        if wait:
            raise throttled(refuse(
                429, "Throttled", f"Too many '{kind}' operations are requested on the zone."
            ), settings.dns_retry_after)
        # This header counts against a far larger budget than the zone's, so it is no guide.
        left = 499 if kind in DNS_READS else 11999
        return {"x-ms-ratelimit-remaining-subscription-resource-requests": str(left)}
