/** Today's order book: a snapshot from the API, kept current by the ticker's updates. */

import { computed } from "@preact/signals";
import { type ApiError, api } from "../api/client";
import { Resource, resource } from "../api/resource";
import type { Order, Trade } from "../api/types";
import { isOpen, merged } from "../orders/rules";

const SHORTEST_GAP_MS = 25;

let sinceSnapshotBegan: Order[] | undefined;
let unshown: Order[] = [];
let timer: ReturnType<typeof setTimeout> | undefined;

export const book = new Resource(async () => {
  sinceSnapshotBegan = [];
  try {
    const snapshot = await api.get<Order[]>("/orders");
    return merged(new Map(), [...snapshot, ...sinceSnapshotBegan]);
  } finally {
    sinceSnapshotBegan = undefined;
  }
});
export const trades = resource<Trade[]>("/trades");

/** Newest first. */
export const orders = computed(() => [...(book.data.value?.values() ?? [])].reverse());
export const openOrders = computed(() => orders.value.filter(isOpen));

let witness: Order | undefined;

/** Whether the broker has forgotten an order that was here when this was last asked. A reset sends no update. */
export async function wasReset(): Promise<boolean> {
  const earlier = witness;
  witness = orders.peek()[0];
  if (!earlier) return false;
  // Order ids begin again after a reset, and sequence numbers carry on.
  return api.get<Order[]>(`/orders/${earlier.order_id}`).then(
    (history) => !history.some(({ sequence }) => sequence === earlier.sequence),
    (error: ApiError) => error.code === "ORDER_NOT_FOUND",
  );
}

/** The first update of a burst is shown at once, and the rest together. */
export function takeUpdate(order: Order) {
  sinceSnapshotBegan?.push(order);
  unshown.push(order);
  if (!timer) showUpdates();
}

function showUpdates() {
  const known = book.data.peek();
  timer = unshown.length ? setTimeout(showUpdates, SHORTEST_GAP_MS) : undefined;
  if (known && unshown.length) book.data.value = merged(known, unshown);
  unshown = [];
}
