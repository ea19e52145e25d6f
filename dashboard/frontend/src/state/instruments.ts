import { signal } from "@preact/signals";
import { api } from "../api/client";
import type { Instrument, Listing, Named } from "../api/types";
import { dayOf } from "../lib/time";
import { isShare } from "../ticket/draft";

const MOST_IN_A_LOOKUP = 250;

const known = signal<ReadonlyMap<string, Instrument>>(new Map());
const asked = new Set<string>();
let unsent: string[] = [];

/** What the keys B, S, D and C act on. */
export const selected = signal<Listing | undefined>(undefined);

export const nameOf = ({ exchange, tradingsymbol }: Named) => `${exchange}:${tradingsymbol}`;
export const isOption = ({ instrument_type }: Instrument) => instrument_type === "CE" || instrument_type === "PE";

export const describe = (instrument: Instrument) => (instrument.expiry ? instrument.tradingsymbol : instrument.name);

/** "NIFTY 5 Jan 25000 CE" for NIFTY2710525000CE. It is the bare symbol until the contract has been looked up. */
export function titleOf(named: Named): string {
  if (isShare(named)) return named.tradingsymbol;
  const contract = known.value.get(nameOf(named));
  if (!contract?.expiry) {
    lookUpSoon(nameOf(named));
    return named.tradingsymbol;
  }
  const { name, expiry, strike, instrument_type } = contract;
  return `${name} ${dayOf(expiry)} ${isOption(contract) ? `${strike} ` : ""}${instrument_type}`;
}

function lookUpSoon(name: string) {
  if (asked.has(name)) return;
  asked.add(name);
  if (unsent.push(name) > 1) return;
  setTimeout(() => {
    // A failure leaves the symbols on show, which name the contracts just as exactly.
    lookUp(unsent).catch(() => {});
    unsent = [];
  });
}

export function remember(instruments: Instrument[]) {
  known.value = new Map([...known.peek(), ...instruments.map((each) => [nameOf(each), each] as const)]);
}

/** Those of `names` that are listed. */
export async function lookUp(names: string[]): Promise<Instrument[]> {
  const missing = names.filter((name) => !known.peek().has(name));
  while (missing.length) {
    remember(await api.get<Instrument[]>("/instruments/lookup", { i: missing.splice(0, MOST_IN_A_LOOKUP) }));
  }
  return names.flatMap((name) => known.peek().get(name) ?? []);
}

export async function instrumentNamed(name: string): Promise<Instrument> {
  const [instrument] = await lookUp([name]);
  if (!instrument) throw new Error(`${name} is not listed.`);
  return instrument;
}

/** Ticks and lots can change overnight. */
export function forgetInstruments() {
  asked.clear();
  known.value = new Map();
}
