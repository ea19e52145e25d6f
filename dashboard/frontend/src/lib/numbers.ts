/** Reading numbers as people type them, and doing sums on them without rounding errors. */

const NUMBER = /^(\d*|\d{1,3}(,\d{2,3})*,\d{3})(\.\d*)?$/;
const POINTS_PER_RUPEE = 10_000;

/** Takes "₹1,00,000.50". Anything doubtful, such as "1,5" or "1e3", is NaN. */
export function readNumber(text: string): number {
  const bare = text.trim().replace(/^₹\s*/, "");
  return NUMBER.test(bare) && /\d/.test(bare) ? Number(bare.replaceAll(",", "")) : Number.NaN;
}

/** Whole ten-thousandths of a rupee, which hold every venue's prices exactly. */
export const toPoints = (rupees: number) => Math.round(rupees * POINTS_PER_RUPEE);
export const toRupees = (points: number) => points / POINTS_PER_RUPEE;

export const isMultiple = (value: number, step: number) =>
  toRupees(toPoints(value)) === value && toPoints(value) % toPoints(step) === 0;

export const toNearest = (value: number, step: number) =>
  toRupees(Math.round(toPoints(value) / toPoints(step)) * toPoints(step));

export const sum = <T>(items: readonly T[], amount: (item: T) => number) =>
  toRupees(items.reduce((total, item) => total + toPoints(amount(item)), 0));

/** Currency prices go beyond paise. */
export const digitsFor = (price: number) => (isMultiple(price, 0.01) ? 2 : 4);
