import assert from "node:assert/strict";
import { test } from "node:test";
import type { MarketStatus, Order } from "../api/types";
import { marketWarnings } from "../shell/warnings";
import { isShort, merged, standing } from "./rules";

const order = (fields: Partial<Order>) =>
  ({
    ...{ order_id: "1", sequence: 1, instrument_token: 408065, transaction_type: "BUY", status: "OPEN" },
    ...{ quantity: 10, filled_quantity: 0, price: 1490, average_price: 1489.5, order_timestamp: "2027-01-04 10:00:00" },
    ...fields,
  }) as Order;

test("whichever way updates and a snapshot cross, the newest state wins", () => {
  const [open, filled] = [order({ sequence: 4 }), order({ sequence: 5, status: "COMPLETE" })];
  assert.equal(merged(new Map(), [open, filled, open]).get("1"), filled);
  assert.equal(merged(merged(new Map(), [filled]), [open]).get("1"), filled);
});

test("a sentence never hides a fill, or a change that failed", () => {
  const sentence = (fields: Partial<Order>) => standing(order(fields)).sentence;
  assert.equal(
    sentence({ filled_quantity: 3 }),
    "Bought 3 of 10 at ₹1,489.50; the rest waits for a seller at ₹1,490.00 or better.",
  );
  assert.equal(
    sentence({ status: "CANCELLED", filled_quantity: 3 }),
    "Bought 3 of 10 at ₹1,489.50; the rest was cancelled.",
  );
  assert.match(
    sentence({ status_code: "CANCEL_FAILED", status_message: "The cancel failed." }),
    /^Waiting .* The cancel failed\.$/,
  );
});

test("a cancelled order with a fill still to come does not claim that nothing filled", () => {
  const awaited = order({ status: "CANCELLED", status_code: "FILL_AWAITED", status_message: "3 filled." });
  assert.doesNotMatch(standing(awaited).sentence, /nothing/);
});

test("an order that the broker keeps back says what it waits for", () => {
  const pending = order({ status: "VALIDATION PENDING", status_code: null });
  const waiting = standing({ ...pending, status_code: "WAITING_FOR_LEG", status_message: "It will be sent later." });
  assert.deepEqual([waiting.label, waiting.sentence], ["Waiting", "It will be sent later."]);
  assert.equal(standing(pending).label, "Placing");
});

test("funds are short by a paisa, and never for an exit", () => {
  assert.equal(isShort({ required: 100.01, available: 100 }), true);
  assert.equal(isShort({ required: 100, available: 100 }), false);
  assert.equal(isShort({ required: 0, available: -5 }), false);
});

test("banners name what is wrong with the market, and only that", () => {
  const titles = (status: Partial<MarketStatus>, orders: Order[] = []) =>
    marketWarnings(
      { market_time: "2027-01-04 10:00:30", trading_date: "", degradation: "NORMAL", venues: {}, ...status },
      orders,
    ).map(([title]) => title);
  const venues = {
    NSE: { phase: "HALTED", reachable: true },
    NFO: { phase: "OPEN", reachable: false },
    MCX: { phase: "CLOSED", reachable: false },
  };
  const unsent = [order({ status_code: "NOT_SENT" })];
  assert.deepEqual(titles({ venues }), ["Trading is halted on NSE.", "We cannot reach NFO."]);
  assert.deepEqual(titles({ degradation: "SLOW_FLUSH" }, unsent), [
    "The exchange is slow to answer.",
    "We are under heavy load.",
  ]);
  assert.deepEqual(titles({ market_time: "2027-01-04 10:05:00" }, unsent), []);
});
