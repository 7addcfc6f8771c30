"""The Retail Prices API, for virtual machines. It takes no token."""

import re

from .cloud import Cloud
from .messages import Call, Json, Reply
from .sizes import KNOWN, Size

PATH = "/api/retail/prices"
# US dollars an hour in eastus. The other sizes' prices, and all that follows, are made up.
LINUX = {"Standard_F2s_v2": 0.0846, "Standard_D4ds_v5": 0.226, "Standard_HB60rs": 2.28,
         "Standard_HB120rs_v3": 3.6, "Standard_ND96asr_v4": 27.197}
FOR_A_CORE = 0.05
REGIONS = {"eastus": 1.0, "southcentralus": 1.2}
ELSEWHERE = 1.1
CURRENCIES = {"USD": 1.0, "EUR": 0.9, "GBP": 0.8, "JPY": 150.0}
FIELDS = {"serviceName": "serviceName", "priceType": "type", "armRegionName": "armRegionName",
          "armSkuName": "armSkuName"}


def _rows(size: Size, region: str, currency: str) -> list[Json]:
    linux = LINUX.get(size.name, size.cores * FOR_A_CORE) * REGIONS.get(region, ELSEWHERE)
    short = size.name.removeprefix("Standard_").replace("_", " ")
    series = re.sub(r"\d+(?=[a-z]* |[a-z]*$)| ", "", short, count=2) + " Series"

    def row(product: str, variant: str, factor: float, kind: str = "Consumption") -> Json:
        price = round(linux * factor * CURRENCIES[currency], 6)
        return {"currencyCode": currency, "tierMinimumUnits": 0.0, "retailPrice": price,
                "unitPrice": price, "armRegionName": region, "meterName": short + variant,
                "productName": product, "skuName": short + variant, "armSkuName": size.name,
                "serviceName": "Virtual Machines", "serviceFamily": "Compute",
                "unitOfMeasure": "1 Hour", "type": kind, "isPrimaryMeterRegion": True}

    product = f"Virtual Machines {series}"
    spot = [row(product, " Spot", 0.2), row(f"{product} Windows", " Spot", 0.4)]
    return [row(f"{product} Windows", "", 2), row(product, " Low Priority", 0.25),
            row(product, "", 1), row(f"{series} Cloud Services", "", 2),
            row(f"{product} Windows", "", 1, "DevTestConsumption"),
            row(product, "", 5000, "Reservation") | {"reservationTerm": "1 Year"},
            *(spot if size.spot else [])]


def _error(status: int, code: str, message: str) -> Reply:
    return Reply(status, {"Error": {"Code": code, "Message": message}})


def _conditions(text: str) -> dict[str, list[str]] | None:
    """The values that each field may have, from "a eq 'x' and (b eq 'y' or b eq 'z')"."""
    conditions: dict[str, list[str]] = {}
    for part in filter(None, re.split(" and | or ", text)):
        match = re.fullmatch(r"\(?(\w+) eq '([^']*)'\)?", part)
        if not match or match[1] not in FIELDS:
            return None
        conditions.setdefault(FIELDS[match[1]], []).append(match[2])
    return conditions


def _link(call: Call, skip: int) -> str:
    """With the port spelled out, and nothing escaped."""
    base = call.base if re.search(r":\d+$", call.base) else f"{call.base}:443"
    query = call.query | {"$skip": str(skip)}
    return f"{base}{PATH}?" + "&".join(f"{key}={value}" for key, value in query.items())


def serve(cloud: Cloud, call: Call) -> Reply:
    """The regions are those that have a subnet. A filter's values heed case."""
    conditions = _conditions(call.query.get("$filter", ""))
    currency = call.query.get("currencyCode", "USD").strip("'")
    skip = call.query.get("$skip", "0")
    if call.method != "GET" or call.path != PATH:
        return Reply(404)
    if conditions is None or currency not in CURRENCIES or not skip.isdecimal():
        return _error(400, "BadRequest", "Invalid OData parameters supplied")
    if cloud.faults.strikes("prices-down", conditions.get("armRegionName", [""])[0], "", "GET"):
        return _error(500, "InternalServerError", "The request could not be processed.")
    rows = [row for region in sorted({subnet.region for subnet in cloud.world.subnets})
            for size in KNOWN.values() if region not in size.absent_from
            for row in _rows(size, region, currency)
            if all(row[field] in values for field, values in conditions.items())]
    end = int(skip) + cloud.settings.page_size
    items = rows[int(skip):end]
    return Reply(200, {
        "BillingCurrency": currency, "CustomerEntityId": "Default", "CustomerEntityType": "Retail",
        "Items": items, "NextPageLink": _link(call, end) if end < len(rows) else None,
        "Count": len(items)})
