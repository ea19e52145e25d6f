import { useEffect } from "preact/hooks";
import { type Resource, resource, usePolling } from "../api/resource";
import type { Listing, Named, OrderTerms, Product, Side } from "../api/types";
import { latestNotification } from "../state/notifications";

export interface GttLeg {
  transaction_type: Side;
  product: Product;
  order_type: "LIMIT" | "MARKET";
  quantity: number;
  price: number;
  result: { order_result: { status: string; rejection_reason: string } } | null;
}

export interface Gtt {
  id: number;
  type: "single" | "two-leg";
  status: string;
  created_at: string;
  expires_at: string;
  condition: Listing & { trigger_values: number[]; last_price: number };
  orders: [GttLeg, ...GttLeg[]];
  meta: { reason?: string } | null;
}

export type Operator = ">=" | ">" | "<=" | "<" | "==";

export interface Alert {
  uuid: string;
  name: string;
  type: "simple" | "ato";
  status: string;
  disabled_reason: string;
  lhs_exchange: string;
  lhs_tradingsymbol: string;
  operator: Operator;
  rhs_type: "constant" | "instrument";
  rhs_constant: number;
  rhs_tradingsymbol: string;
  alert_count: number;
  basket?: { items: (Named & { params: OrderTerms })[] };
}

const POLL_MS = 5000;

export const gtts = resource<Gtt[]>("/gtt/triggers");
export const alerts = resource<Alert[]>("/alerts");

/** A firing usually sends a notification, but the client may have turned those off. */
export function useCurrent<T>(triggers: Resource<T>) {
  useEffect(() => void triggers.reload(), [latestNotification.value]);
  usePolling(triggers, POLL_MS);
}
