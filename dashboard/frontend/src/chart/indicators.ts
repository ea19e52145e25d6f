/** Each gives one value for each candle, and NaN where there is not yet enough history. */

import { DAY_S } from "../lib/time";
import type { Candle } from "./candles";

const mean = (values: number[]) => values.reduce((total, value) => total + value, 0) / values.length;

const rolling = (values: number[], period: number, figure: (window: number[]) => number) =>
  values.map((_, index) => (index + 1 < period ? Number.NaN : figure(values.slice(index + 1 - period, index + 1))));

export const sma = (values: number[], period: number) => rolling(values, period, mean);

/** It starts from the plain mean of the first period. */
export function ema(values: number[], period: number, weight = 2 / (period + 1)): number[] {
  let average = mean(values.slice(0, period));
  return values.map((value, index) => {
    if (index >= period) average += weight * (value - average);
    return index + 1 < period ? Number.NaN : average;
  });
}

export function bollinger(values: number[], period: number, deviations: number): number[] {
  return rolling(values, period, (window) => {
    const middle = mean(window);
    return middle + deviations * Math.sqrt(mean(window.map((value) => (value - middle) ** 2)));
  });
}

/** Wilder's. */
export function rsi(values: number[], period: number): number[] {
  const changes = values.slice(1).map((value, index) => value - (values[index] ?? value));
  const gains = ema(
    changes.map((change) => Math.max(0, change)),
    period,
    1 / period,
  );
  const moves = ema(changes.map(Math.abs), period, 1 / period);
  return values.map((_, index) => {
    const [gain = Number.NaN, move = Number.NaN] = [gains[index - 1], moves[index - 1]];
    return move === 0 ? 50 : (100 * gain) / move;
  });
}

/** It begins again each day. */
export function vwap(candles: Candle[]): number[] {
  let [day, turnover, traded] = [0, 0, 0];
  return candles.map(({ time, high, low, close, volume }) => {
    if (Math.floor(time / DAY_S) !== day) [day, turnover, traded] = [Math.floor(time / DAY_S), 0, 0];
    turnover += (volume * (high + low + close)) / 3;
    traded += volume;
    return turnover / traded;
  });
}

const closes = (candles: Candle[]) => candles.map(({ close }) => close);

interface Indicator {
  colour: string;
  lines: ((candles: Candle[]) => number[])[];
  hasOwnPane?: boolean;
}

export const INDICATORS: Record<string, Indicator> = {
  "SMA 20": { colour: "--series-1", lines: [(candles) => sma(closes(candles), 20)] },
  "EMA 50": { colour: "--series-2", lines: [(candles) => ema(closes(candles), 50)] },
  VWAP: { colour: "--series-7", lines: [vwap] },
  Bollinger: {
    colour: "--series-8",
    lines: [-2, 2].map((deviations) => (candles) => bollinger(closes(candles), 20, deviations)),
  },
  "RSI 14": { colour: "--series-4", lines: [(candles) => rsi(closes(candles), 14)], hasOwnPane: true },
};
