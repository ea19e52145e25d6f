import assert from "node:assert/strict";
import { test } from "node:test";
import type { Instrument } from "../api/types";
import { allowed, type Draft, draftOf, problems, termsOf } from "./draft";

const SHARE = {
  exchange: "NSE",
  tradingsymbol: "INFY",
  instrument_token: 408065,
  tick_size: 0.1,
  lot_size: 1,
} as Instrument;
const FUTURE = { ...SHARE, exchange: "NFO", lot_size: 65 };
const PRICES = { last: 1500, lowest: 1350, highest: 1650 };

const draft = (changes: Partial<Draft>, instrument = SHARE) => ({
  ...draftOf(instrument, { price: 1500 }),
  ...changes,
});
const wrong = (changes: Partial<Draft>, instrument = SHARE) =>
  Object.entries(problems(draft(changes, instrument), instrument, PRICES)).flatMap(([name, problem]) =>
    problem ? `${name}: ${problem}` : [],
  );

test("each mistake is put on its own field", () => {
  assert.deepEqual(wrong({}), []);
  assert.deepEqual(wrong({ quantity: "70" }, FUTURE), ["quantity: Use a multiple of the lot size, 65."]);
  assert.deepEqual(wrong({ price: "1700" }), ["price: Today’s band is 1,350.00 to 1,650.00."]);
  assert.deepEqual(wrong({ price: "1700", variety: "amo" }), []);
  assert.deepEqual(wrong({ quantity: "100", disclosed: "9" }), ["disclosed: Enter a whole number from 10 to 100."]);
  assert.deepEqual(wrong({ variety: "iceberg", quantity: "3", legs: "5" }), ["legs: 3 does not make 5 legs."]);
});

test("a stop lies beyond the price, and a cover order's stop-loss behind its entry", () => {
  assert.deepEqual(wrong({ type: "SL", trigger: "1490" }), ["trigger: Put it above the last price, 1,500.00."]);
  assert.deepEqual(wrong({ type: "SL", trigger: "1510", price: "1505" }), [
    "trigger: It cannot be above the limit price.",
  ]);
  assert.deepEqual(wrong({ type: "SL-M", side: "SELL", trigger: "1490" }), []);
  assert.deepEqual(wrong({ variety: "co", price: "1480", trigger: "1490" }), [
    "trigger: Put the stop-loss below 1,480.00.",
  ]);
  assert.deepEqual(wrong({ variety: "co", type: "MARKET", side: "SELL", trigger: "1510" }), []);
});

test("a field that does not apply is neither checked nor sent", () => {
  const leftovers = { type: "MARKET", price: "junk", trigger: "1", legs: "0", minutes: "x" } as const;
  assert.deepEqual(wrong(leftovers), []);
  assert.deepEqual(JSON.parse(JSON.stringify(termsOf(draft(leftovers), SHARE))), {
    ...{ exchange: "NSE", tradingsymbol: "INFY", variety: "regular", transaction_type: "BUY", product: "CNC" },
    ...{ order_type: "MARKET", validity: "DAY", quantity: 1, market_protection: -1 },
  });
});

test("an iceberg's legs are whole lots", () => {
  assert.equal(
    termsOf(draft({ variety: "iceberg", quantity: "650", legs: "3" }, FUTURE), FUTURE).iceberg_quantity,
    260,
  );
});

test("a variety brings the rest of the order into line", () => {
  const { product, type, validity } = allowed(draft({ variety: "co", type: "SL", validity: "IOC" }), SHARE);
  assert.deepEqual([product, type, validity], ["MIS", "LIMIT", "DAY"]);
});
