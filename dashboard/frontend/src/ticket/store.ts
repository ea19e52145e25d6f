/** The order window's state. It is kept in the tab's storage, key and all, so a reload cannot make a second order. */

import type { Instrument, Order } from "../api/types";
import { stored } from "../lib/stored";
import type { Draft } from "./draft";

export type Purpose =
  | { kind: "place"; atOnce?: boolean }
  | { kind: "modify"; order: Order }
  | { kind: "basket"; basketId: number; index?: number };

export interface Ticket {
  key: string;
  clientId: string;
  instrument: Instrument;
  purpose: Purpose;
  draft: Draft;
  /** It has been sent, and nothing has shown that it had no effect. Its terms can no longer change. */
  isInDoubt: boolean;
}

export const ticket = stored<Ticket | null>("ticket", null, sessionStorage);

/** Does nothing if another ticket has taken this one's place. */
export function amend(key: string, changes: Partial<Ticket> | null) {
  const current = ticket.peek();
  if (current?.key === key) ticket.value = changes && { ...current, ...changes };
}
