/** What is wrong just now, in the words of the banners. */

import type { MarketStatus, Order } from "../api/types";
import { plural } from "../lib/format";
import { wallSeconds } from "../lib/time";

const RECENT_S = 60;

const GIVEN_UP = {
  CACHED_CHARTS: "Charts may lag",
  SLOW_DEPTH: "Charts and depth may lag",
  SLOW_FLUSH: "Prices update once a second",
  NO_REPORTS: "Prices update once a second and reports are paused",
};

export type Warning = [title: string, detail: string];

export function marketWarnings({ venues, degradation, market_time }: MarketStatus, orders: Order[]): Warning[] {
  const named = (test: (venue: { phase: string; reachable: boolean }) => boolean) =>
    Object.entries(venues)
      .flatMap(([name, venue]) => (test(venue) ? [name] : []))
      .join(", ");
  const halted = named(({ phase }) => phase === "HALTED");
  const unreachable = named(({ phase, reachable }) => !reachable && phase !== "CLOSED");
  const unanswered = orders.filter((order) => order.status_code === "AWAITING_EXCHANGE").length;
  const hasQueued = orders.some(
    (order) =>
      order.status_code === "NOT_SENT" && wallSeconds(market_time) - wallSeconds(order.order_timestamp) < RECENT_S,
  );

  const warnings: Warning[] = [];
  if (halted)
    warnings.push([
      `Trading is halted on ${halted}.`,
      "New orders are refused until it reopens. You can still cancel.",
    ]);
  if (unreachable)
    warnings.push([
      `We cannot reach ${unreachable}.`,
      "New orders will not be sent. Orders already there can still fill.",
    ]);
  if (unanswered) {
    warnings.push([
      "The exchange is slow to answer.",
      `It has not confirmed ${plural(unanswered, "order")}. Do not place ${unanswered > 1 ? "them" : "it"} again.`,
    ]);
  } else if (hasQueued && !unreachable) {
    warnings.push([
      "The exchange is slow to answer.",
      "An order could not be sent in time. Cancels and exits go first.",
    ]);
  }
  if (degradation !== "NORMAL")
    warnings.push(["We are under heavy load.", `${GIVEN_UP[degradation]}, so that orders keep flowing.`]);
  return warnings;
}
