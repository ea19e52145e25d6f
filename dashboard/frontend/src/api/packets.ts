/** The ticker's binary frames. Everything is big-endian, and a packet's length tells its kind. */

export interface Level {
  quantity: number;
  price: number;
  orders: number;
}

export interface Quote {
  token: number;
  last: number;
  open: number;
  high: number;
  low: number;
  close: number;
  average?: number;
  volume?: number;
  buyQuantity?: number;
  sellQuantity?: number;
  /** The rest come only in full mode. `time` is in Unix seconds: of the last trade, or of an index's level. */
  time?: number;
  openInterest?: number;
  bids?: Level[];
  asks?: Level[];
}

const DIVISORS: Record<number, number> = { 3: 1e7, 6: 1e4, 12: 1e4 };
const LENGTHS = { index: 28, fullIndex: 32, quote: 44, full: 184 };

export const isIndex = (token: number) => (token & 0xff) === 9;
export const digitsOf = (token: number) => ((token & 0xff) in DIVISORS ? 4 : 2);

export function readFrame(buffer: ArrayBuffer): Quote[] {
  const view = new DataView(buffer);
  const quotes: Quote[] = [];
  for (let at = 2; at < view.byteLength; ) {
    const length = view.getUint16(at);
    quotes.push(readPacket(view, at + 2, length));
    at += 2 + length;
  }
  return quotes;
}

function readPacket(view: DataView, start: number, length: number): Quote {
  const whole = (offset: number) => view.getInt32(start + offset);
  const token = whole(0);
  const price = (offset: number) => whole(offset) / (DIVISORS[token & 0xff] ?? 100);
  const last = price(4);
  if (length === LENGTHS.index || length === LENGTHS.fullIndex) {
    const time = length === LENGTHS.fullIndex ? whole(28) : undefined;
    return { token, last, high: price(8), low: price(12), open: price(16), close: price(20), time };
  }
  const quote = {
    token,
    last,
    average: price(12),
    volume: whole(16),
    buyQuantity: whole(20),
    sellQuantity: whole(24),
    open: price(28),
    high: price(32),
    low: price(36),
    close: price(40),
  };
  if (length === LENGTHS.quote) return quote;
  const side = (first: number) =>
    Array.from({ length: 5 }, (_, level) => {
      const offset = first + 12 * level;
      return { quantity: whole(offset), price: price(offset + 4), orders: view.getUint16(start + offset + 8) };
    });
  return { ...quote, time: whole(44), openInterest: whole(48), bids: side(64), asks: side(124) };
}
