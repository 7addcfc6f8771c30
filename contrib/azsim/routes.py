"""How a Resource Manager path finds its handler."""

import re
from typing import Callable

from .cloud import Cloud
from .messages import Call, Reply

SUBSCRIPTION = "/subscriptions/{subscription}/providers/"
GROUP = "/subscriptions/{subscription}/resourceGroups/{group}/providers/"

Handler = Callable[[Cloud, Call], Reply]


class Route:
    def __init__(self, method: str, template: str, handler: Handler, versions: tuple[str, ...],
                 limit: str) -> None:
        """'limit' is the provider's rate limit, as 'compute:PutVM' or 'dns:list'."""
        self.method = method
        self.handler = handler
        self.versions = versions
        self.provider, self.policy = limit.split(":")
        self.is_list = method == "GET" and handler.__name__.startswith("list_")
        self.pattern = re.compile(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template) + "/?", re.I)
