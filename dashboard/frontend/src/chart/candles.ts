import { DAY_S, wallSeconds } from "../lib/time";

export interface Candle {
  /** Seconds on a wall clock in India, because the chart draws its times as if they were UTC. */
  time: number;
  open: number;
  high: number;
  low: number;
  close: number;
  volume: number;
}

export type CandleRow = [time: string, open: number, high: number, low: number, close: number, volume: number];

/** `days` is how much history one request asks for. */
export const INTERVALS = {
  minute: { label: "1m", seconds: 60, days: 5 },
  "3minute": { label: "3m", seconds: 180, days: 10 },
  "5minute": { label: "5m", seconds: 300, days: 14 },
  "15minute": { label: "15m", seconds: 900, days: 45 },
  "60minute": { label: "1h", seconds: 3600, days: 150 },
  day: { label: "1D", seconds: DAY_S, days: 900 },
};
export type Interval = keyof typeof INTERVALS;

export const candleOf = ([time, open, high, low, close, volume]: CandleRow): Candle => ({
  ...{ open, high, low, close, volume },
  time: wallSeconds(time),
});

/** Where both have a candle, the fresh one wins. */
export function joined(known: Candle[], fresh: Candle[]): Candle[] {
  const byTime = new Map([...known, ...fresh].map((candle) => [candle.time, candle]));
  return [...byTime.values()].sort((a, b) => a.time - b.time);
}

/**
 * The latest candle after a trade: `last` changed, or one that follows it. Candles are counted from a session's open,
 * so for a day's first trade there is nothing to count from, and the broker must be asked.
 */
export function afterTrade(
  last: Candle,
  seconds: number,
  at: number,
  price: number,
  volume: number,
): Candle | undefined {
  if (at < last.time) return last;
  if (Math.floor(at / DAY_S) > Math.floor(last.time / DAY_S)) return undefined;
  const time = at - ((at - last.time) % seconds);
  if (time > last.time) return { time, open: price, high: price, low: price, close: price, volume };
  return {
    ...last,
    high: Math.max(last.high, price),
    low: Math.min(last.low, price),
    close: price,
    volume: last.volume + volume,
  };
}
