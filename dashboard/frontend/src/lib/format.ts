/** Numbers as India writes them: 12,34,567.89. A change always carries its sign, so that colour is not its only mark. */

const MINUS = "−";
export const NOTHING = "–";

const withDigits = (digits: number) =>
  new Intl.NumberFormat("en-IN", { minimumFractionDigits: digits, maximumFractionDigits: digits });
const FORMATS = { 0: withDigits(0), 2: withDigits(2), 4: withDigits(4) };
export type Digits = keyof typeof FORMATS;

function write(value: number, digits: Digits, unit: string, plus: string): string {
  const sign = signOf(value, digits);
  return `${sign < 0 ? MINUS : sign > 0 ? plus : ""}${unit}${FORMATS[digits].format(Math.abs(value))}`;
}

/** The sign of a value once it is rounded for showing. */
export const signOf = (value: number, digits: Digits = 2) =>
  Math.round(Math.abs(value) * 10 ** digits) ? Math.sign(value) : 0;

export const count = (value: number) => write(value, 0, "", "");
export const decimal = (value: number, digits: Digits = 2) => write(value, digits, "", "");
export const signed = (value: number, digits: Digits = 2) => write(value, digits, "", "+");
export const rupees = (value: number, digits: Digits = 2) => write(value, digits, "₹", "");
export const signedRupees = (value: number) => write(value, 2, "₹", "+");
export const percent = (value: number) => `${signed(value)}%`;

/** In lakhs and crores, where there is no room for every digit. */
export function brief(value: number): string {
  if (Math.abs(value) >= 1e7) return `${decimal(value / 1e7)} Cr`;
  return Math.abs(value) >= 1e5 ? `${decimal(value / 1e5)} L` : count(value);
}

export const plural = (number: number, noun: string) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** "PRE_OPEN" becomes "Pre open". */
export const words = (code: string) => code.charAt(0).toUpperCase() + code.slice(1).toLowerCase().replaceAll("_", " ");
