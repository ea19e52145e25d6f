import assert from "node:assert/strict";
import { test } from "node:test";
import * as check from "./checks";
import { brief, count, percent, rupees, signed, signedRupees } from "./format";
import { isMultiple, readNumber, sum, toNearest } from "./numbers";
import { addDays, wallSeconds, wallText } from "./time";

test("digits are grouped in lakhs and crores", () => {
  assert.equal(rupees(123456789.5), "₹12,34,56,789.50");
  assert.equal(count(-100000), "−1,00,000");
  assert.deepEqual([99999, 250000, 31400000].map(brief), ["99,999", "2.50 L", "3.14 Cr"]);
});

test("a change has a sign unless it rounds to nothing", () => {
  assert.deepEqual(
    [signedRupees(-5), percent(1.234), signed(-0.004), signed(0.0025, 4)],
    ["−₹5.00", "+1.23%", "0.00", "+0.0025"],
  );
});

test("numbers are read as people type them, and never guessed at", () => {
  assert.deepEqual(
    [" 1,00,000 ", "₹ 1,500.50", "100,000", ".5", "7."].map(readNumber),
    [100000, 1500.5, 100000, 0.5, 7],
  );
  for (const text of ["", ".", "1,5", "1,50", "1e3", "-1", "0x10", "1 000", "Infinity", "१२", "1.2.3"]) {
    assert.ok(Number.isNaN(readNumber(text)), text);
  }
});

test("every price on a tick passes, and every price between two fails", () => {
  for (const [tick, points] of [
    [0.05, 500],
    [0.1, 1000],
    [0.0025, 25],
  ] as const) {
    for (let step = 1; step < 3_000_000; step += 997) {
      assert.ok(isMultiple(Number(((step * points) / 10_000).toFixed(4)), tick));
      assert.ok(!isMultiple(Number(((step * points + 1) / 10_000).toFixed(4)), tick));
    }
  }
  assert.equal(check.price("1500.00001", 0.1), "Prices move in steps of 0.10. The nearest is 1,500.00.");
  assert.equal(toNearest(1500.26, 0.1), 1500.3);
});

test("sums are exact", () => assert.equal(sum([0.1, 0.2], Number), 0.3));

test("an amount is whole paise above nothing", () => {
  assert.deepEqual(
    ["0", "1.005", "1.05"].map((text) => Boolean(check.amount(text))),
    [true, true, false],
  );
});

test("times stay on India's clock in any time zone", () => {
  assert.equal(wallText(wallSeconds("2027-01-04T09:15:00+0530")), "2027-01-04 09:15:00");
  assert.equal(addDays("2028-03-01", -1), "2028-02-29");
});
