/** Each check returns what is wrong with a field, or nothing. */

import { count, decimal } from "./format";
import { digitsFor, isMultiple, readNumber, toNearest } from "./numbers";

export type Problem = string | undefined;

const MAX_QUANTITY = 100_000_000;
const MAX_PRICE = 10_000_000;

export const required = (text: string, what: string): Problem => (text.trim() ? undefined : `Enter ${what}.`);

export function wholeNumber(text: string, least: number, most: number): Problem {
  const value = readNumber(text);
  if (Number.isInteger(value) && value >= least && value <= most) return undefined;
  return `Enter a whole number from ${count(least)} to ${count(most)}.`;
}

export function quantity(text: string, lot: number, most = MAX_QUANTITY): Problem {
  const value = readNumber(text);
  if (!Number.isInteger(value) || value < 1) return "Enter a whole number above 0.";
  if (value > most) return `The most is ${count(most)}.`;
  return value % lot ? `Use a multiple of the lot size, ${count(lot)}.` : undefined;
}

export function price(text: string, tick: number): Problem {
  const value = readNumber(text);
  if (!(value > 0)) return "Enter a price above 0.";
  if (value > MAX_PRICE) return `The most is ${count(MAX_PRICE)}.`;
  if (isMultiple(value, tick)) return undefined;
  const digits = digitsFor(tick);
  return `Prices move in steps of ${decimal(tick, digits)}. The nearest is ${decimal(toNearest(value, tick) || tick, digits)}.`;
}

export function amount(text: string): Problem {
  const value = readNumber(text);
  if (!(value > 0)) return "Enter an amount above 0.";
  return isMultiple(value, 0.01) ? undefined : "Use at most two decimal places.";
}

export const webAddress = (text: string): Problem =>
  /^https?:\/\//.test(text.trim()) && URL.canParse(text) ? undefined : "Enter an address that begins with https://.";
