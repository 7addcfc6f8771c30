"""Lists, with Azure's paging and lag."""

import base64
import bisect
import functools
import itertools
import time
import urllib.parse
from typing import Callable, TypeVar

from .cloud import Cloud, R
from .messages import Call, Json, Reply, refuse

T = TypeVar("T")


@functools.lru_cache(maxsize=4)
def _in_order(keys: frozenset[str]) -> list[str]:
    """Sorted once for a whole list, and not for each of its pages."""
    return sorted(keys)


def page(cloud: Cloud, call: Call, items: dict[str, T], render: Callable[[T], Json],
         size: int, shows: Callable[[T], bool] = lambda _: True) -> Reply:
    """One page. The token names the last key sent, so a delete meanwhile hides no other item."""
    due, after = _read_token(call)
    if cloud.settings.empty_pages and not due:
        return Reply(200, {"value": [], "nextLink": _link(call, f"+{after}")})
    ordered = _in_order(frozenset(items))
    later = (key for key in ordered[bisect.bisect(ordered, after):] if shows(items[key]))
    keys = list(itertools.islice(later, size + 1))
    body: Json = {"value": [render(items[key]) for key in keys[:size]]}
    if len(keys) > size:
        body["nextLink"] = _link(call, f"-{keys[size - 1]}")
    return Reply(200, body)


def list_resources(cloud: Cloud, call: Call, resources: dict[str, R],
                   render: Callable[[R], Json]) -> Reply:
    """Lists those that are in the group or location of the request's path, if it has one."""
    horizon = time.time() - cloud.settings.list_lag

    def shows(r: R) -> bool:
        return (r.created <= horizon and call.args.get("group", r.group) == r.group
                and call.args.get("location", r.location).lower() == r.location)

    return page(cloud, call, resources, render, cloud.settings.page_size, shows)


def _read_token(call: Call) -> tuple[bool, str]:
    """Whether an empty page has just been sent, and the last key before it."""
    try:
        token = base64.b64decode(call.query.get("$skiptoken", ""), validate=True).decode()
    except ValueError:
        raise refuse(400, "InvalidParameter", "The value of $skiptoken is invalid.") from None
    return token.startswith("+"), token[1:]


def _link(call: Call, token: str) -> str:
    query = call.query | {"$skiptoken": base64.b64encode(token.encode()).decode()}
    encoded = urllib.parse.urlencode(query, quote_via=urllib.parse.quote)
    return f"{call.base}{urllib.parse.quote(call.path)}?{encoded}"
