import type { Listing } from "../api/types";
import { sum } from "../lib/numbers";

type Figure = "last_price" | "volume" | "oi" | "iv" | "delta" | "gamma" | "theta" | "vega";
export type Leg = Omit<Listing, "exchange"> & Record<Figure, number | null>;

export interface Strike {
  strike: number;
  call: Leg | null;
  put: Leg | null;
}

export interface Chain {
  exchange: string;
  name: string;
  expiry: string;
  expiries: string[];
  lot_size: number;
  underlying: (Omit<Listing, "exchange"> & { last_price: number | null }) | null;
  model: { forward: number | null };
  strikes: Strike[];
}

/** Open interest in puts over that in calls. */
export function putCallRatio({ strikes }: Chain): number | undefined {
  const calls = sum(strikes, ({ call }) => call?.oi ?? 0);
  return calls ? sum(strikes, ({ put }) => put?.oi ?? 0) / calls : undefined;
}

export const nearestStrike = ({ strikes }: Chain, price: number) =>
  price ? strikes.map(({ strike }) => strike).sort((a, b) => Math.abs(a - price) - Math.abs(b - price))[0] : undefined;
