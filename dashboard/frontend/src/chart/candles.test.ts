import assert from "node:assert/strict";
import { test } from "node:test";
import { wallSeconds } from "../lib/time";
import { afterTrade, joined } from "./candles";
import { bollinger, ema, rsi, sma, vwap } from "./indicators";

const at = (time: string, day = "04") => wallSeconds(`2027-01-${day} ${time}`);
const flat = (time: number, price: number, volume: number) => ({
  time,
  open: price,
  high: price,
  low: price,
  close: price,
  volume,
});

test("a trade changes its candle, or starts one counted from the open", () => {
  const first = flat(at("09:15:00"), 100, 5);
  assert.deepEqual(afterTrade(first, 3600, at("10:14:59"), 103, 2), { ...first, high: 103, close: 103, volume: 7 });
  assert.deepEqual(afterTrade(first, 3600, at("11:20:00"), 99, 2), flat(at("11:15:00"), 99, 2));
  assert.equal(afterTrade(first, 3600, at("09:15:01", "05"), 99, 2), undefined);
});

test("the broker's candles replace those made from ticks", () => {
  assert.deepEqual(joined([flat(2, 1, 1), flat(3, 1, 1)], [flat(1, 9, 9), flat(2, 9, 9)]), [
    flat(1, 9, 9),
    flat(2, 9, 9),
    flat(3, 1, 1),
  ]);
});

test("indicators give their textbook values, once they have enough history", () => {
  assert.deepEqual(sma([1, 2, 6, 4], 3), [NaN, NaN, 3, 4]);
  assert.deepEqual(ema([1, 2, 6, 7], 3), [NaN, NaN, 3, 5]);
  assert.equal(bollinger([2, 4, 4, 4, 5, 5, 7, 9], 8, 2).at(-1), 9);
  assert.deepEqual(rsi([10, 13, 12, 10], 2), [NaN, NaN, 75, 37.5]);
  assert.deepEqual(
    vwap([flat(at("09:15:00"), 10, 1), flat(at("09:16:00"), 20, 3), flat(at("09:15:00", "05"), 7, 1)]),
    [10, 17.5, 7],
  );
});
