import { signal } from "@preact/signals";
import { api } from "../api/client";
import type { Instrument, Listing, Named } from "../api/types";
import { dayOf } from "../lib/time";

const known = new Map<string, Instrument>();

/** What the keys B, S, D and C act on. */
export const selected = signal<Listing | undefined>(undefined);

export const nameOf = ({ exchange, tradingsymbol }: Named) => `${exchange}:${tradingsymbol}`;
export const isOption = ({ instrument_type }: Instrument) => instrument_type === "CE" || instrument_type === "PE";

export function describe(instrument: Instrument): string {
  const { name, expiry, strike, instrument_type } = instrument;
  if (!expiry) return name;
  return `${name} ${dayOf(expiry)} ${isOption(instrument) ? `${strike} ` : ""}${instrument_type}`;
}

export function remember(instruments: Instrument[]) {
  for (const instrument of instruments) known.set(nameOf(instrument), instrument);
}

/** Those of `names` that are listed. */
export async function lookUp(names: string[]): Promise<Instrument[]> {
  const missing = names.filter((name) => !known.has(name));
  if (missing.length) remember(await api.get<Instrument[]>("/instruments/lookup", { i: missing }));
  return names.flatMap((name) => known.get(name) ?? []);
}

export async function instrumentNamed(name: string): Promise<Instrument> {
  const [instrument] = await lookUp([name]);
  if (!instrument) throw new Error(`${name} is not listed.`);
  return instrument;
}

/** Ticks and lots can change overnight. */
export const forgetInstruments = () => known.clear();
