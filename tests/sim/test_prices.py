#!/usr/bin/python3
"""The Retail Prices API."""

import unittest

from harness import SimulatorTest

FILTER = "serviceName eq 'Virtual Machines' and priceType eq 'Consumption' and armRegionName eq "


class Prices(SimulatorTest):
    async def rows(self, query):
        url, rows = self.urls["prices"] + "/api/retail/prices?" + query, []
        while url:
            async with self.http.get(url) as reply:
                self.assertEqual(reply.status, 200)
                page = await reply.json()
            self.assertLessEqual(page["Count"], self.cloud.settings.page_size)
            rows += page["Items"]
            url = page["NextPageLink"]
        return rows

    async def test_a_size_has_rows_that_are_not_linux_on_demand_on_any_page(self):
        self.set(page_size=7)
        rows = await self.rows(f"$filter={FILTER}'eastus'")
        found = {(row["productName"], row["skuName"]): row["retailPrice"] for row in rows
                 if row["armSkuName"] == "Standard_F2s_v2"}
        self.assertEqual(found["Virtual Machines Fsv2 Series", "F2s v2"], 0.0846)
        self.assertEqual(len(found), 6)

    async def test_a_filter_takes_several_sizes(self):
        rows = await self.rows(f"$filter={FILTER}'eastus' and (armSkuName eq 'Standard_F2s_v2' "
                               "or armSkuName eq 'Standard_HB60rs')")
        self.assertEqual({row["armSkuName"] for row in rows},
                         {"Standard_F2s_v2", "Standard_HB60rs"})

    async def test_a_filter_heeds_case(self):
        self.assertEqual(await self.rows(f"$filter={FILTER}'EastUS'"), [])

    async def test_a_currency_is_kept_from_page_to_page(self):
        rows = await self.rows("currencyCode='EUR'")
        self.assertEqual({row["currencyCode"] for row in rows}, {"EUR"})
        self.assertGreater(len(rows), self.cloud.settings.page_size)


if __name__ == "__main__":
    unittest.main()
