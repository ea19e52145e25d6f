/** What futures and options on one underlying make or lose at expiry. It is straight between strikes. */

export interface Leg {
  /** CE, PE or FUT. */
  kind: string;
  strike: number;
  /** Negative when short. */
  units: number;
  /** Received less paid, so far. */
  cash: number;
}

export function payoffAt(legs: Leg[], spot: number): number {
  const value = ({ kind, strike }: Leg) =>
    kind === "CE" ? Math.max(0, spot - strike) : kind === "PE" ? Math.max(0, strike - spot) : spot;
  return legs.reduce((total, leg) => total + leg.cash + leg.units * value(leg), 0);
}

export const strikesOf = (legs: Leg[]) =>
  [...new Set(legs.filter((leg) => leg.strike && leg.units).map((leg) => leg.strike))].sort((a, b) => a - b);

/** `best` and `worst` are infinite where there is no limit. */
export function outcomes(legs: Leg[]): { best: number; worst: number; breakevens: number[] } {
  const corners = [0, ...strikesOf(legs)].map((spot) => ({ spot, value: payoffAt(legs, spot) }));
  const lastSlope = legs.reduce((slope, leg) => slope + (leg.kind === "PE" ? 0 : leg.units), 0);
  const values = corners.map(({ value }) => value);
  const breakevens = corners.flatMap(({ spot, value }, index) => {
    const next = corners[index + 1];
    const slope = next ? (next.value - value) / (next.spot - spot) : lastSlope;
    const root = spot - value / slope;
    return slope && root > 0 && root >= spot && root < (next?.spot ?? Infinity) ? [root] : [];
  });
  return {
    best: lastSlope > 0 ? Infinity : Math.max(...values),
    worst: lastSlope < 0 ? -Infinity : Math.min(...values),
    breakevens,
  };
}
