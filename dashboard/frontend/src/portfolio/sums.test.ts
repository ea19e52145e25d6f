import assert from "node:assert/strict";
import { test } from "node:test";
import type { Holding, Position } from "../api/types";
import { outcomes, payoffAt } from "./payoff";
import { holdingDayProfit, holdingProfit, profit, total, worth } from "./sums";

test("a position's profit follows the price, times its multiplier", () => {
  const short = { quantity: -2, multiplier: 1000, sell_value: 180_005, buy_value: 0 } as Position;
  assert.equal(profit(short, 89.9975), 10);
});

test("with no price, what is open has no figure and nor has the total", () => {
  const [open, closed] = [5, 0].map(
    (quantity) => ({ quantity, multiplier: 1, sell_value: 10.3, buy_value: 10.1 }) as Position,
  );
  assert.ok(open && closed);
  assert.equal(
    total([closed], (row) => profit(row, 0)),
    0.2,
  );
  assert.equal(
    total([closed, open], (row) => profit(row, 0)),
    undefined,
  );
});

test("a holding counts its unsettled, pledged and funded shares", () => {
  const holding = {
    quantity: 5,
    t1_quantity: 3,
    collateral_quantity: 2,
    average_price: 100,
    mtf: { quantity: 10, average_price: 120 },
  } as Holding;
  assert.deepEqual(
    [worth(holding, 110.1), holdingProfit(holding, 110.1), holdingDayProfit(holding, 110.1, 110)],
    [2202, 2, 2],
  );
});

test("a call spread has a best case, a worst case and one breakeven", () => {
  const legs = [
    { kind: "CE", strike: 100, units: 10, cash: -80 },
    { kind: "CE", strike: 120, units: -10, cash: 30 },
  ];
  assert.deepEqual(outcomes(legs), { best: 150, worst: -50, breakevens: [105] });
});

test("a short straddle can lose without limit, and a put under a future cannot", () => {
  const straddle = ["CE", "PE"].map((kind) => ({ kind, strike: 100, units: -1, cash: 5 }));
  assert.deepEqual(outcomes(straddle), { best: 10, worst: -Infinity, breakevens: [90, 110] });
  const insured = [
    { kind: "FUT", strike: 0, units: 1, cash: -100 },
    { kind: "PE", strike: 95, units: 1, cash: -2 },
  ];
  assert.deepEqual(outcomes(insured), { best: Infinity, worst: -7, breakevens: [102] });
  assert.equal(payoffAt(insured, 110), 8);
});
