import type { Tabs } from "../ui/Page";

export const ORDER_TABS: Tabs = [
  ["orders", "Orders"],
  ["orders/trades", "Trades"],
  ["orders/gtt", "GTT"],
  ["orders/alerts", "Alerts"],
  ["orders/baskets", "Baskets"],
];
