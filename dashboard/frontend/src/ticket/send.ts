/** Sends what the order window holds. */

import { ApiError, api } from "../api/client";
import type { Order, OrderTerms, Placed } from "../api/types";
import { saveItem } from "../baskets/store";
import { follow } from "../orders/OrderToast";
import { isCoverStop } from "../orders/rules";
import { toast } from "../ui/Toasts";
import { type Draft, termsOf } from "./draft";
import { amend, type Ticket } from "./store";

export async function send({ key, instrument, purpose, isInDoubt }: Ticket, draft: Draft) {
  const terms = termsOf(draft, instrument);
  if (purpose.kind === "basket") {
    await saveItem(purpose.basketId, terms, purpose.index);
    return amend(key, null);
  }
  amend(key, { draft, isInDoubt: true });
  try {
    await (purpose.kind === "modify" ? modify(purpose.order, terms, key) : place(terms, key));
    amend(key, null);
  } catch (error) {
    if (error instanceof ApiError && error.provesRefusal(isInDoubt)) amend(key, { isInDoubt: false });
    throw error;
  }
}

async function place({ variety, ...fields }: OrderTerms, key: string) {
  const { order_id, children = [] } = await api.post<Placed>(`/orders/${variety}`, fields, key);
  follow(order_id);
  const failures = children.flatMap(({ error }) => error?.message ?? []);
  if (failures.length) toast(`${failures.length} of the slices were refused`, { detail: failures[0], tone: "bad" });
}

async function modify(order: Order, terms: OrderTerms, key: string) {
  const changed = (name: "quantity" | "disclosed_quantity") => (terms[name] === order[name] ? undefined : terms[name]);
  const { order_type, price, trigger_price, market_protection } = terms;
  const fields =
    order.variety === "co"
      ? { price: isCoverStop(order) ? undefined : price, trigger_price }
      : {
          order_type,
          price,
          trigger_price,
          market_protection,
          quantity: changed("quantity"),
          disclosed_quantity: changed("disclosed_quantity"),
        };
  await api.put(`/orders/${order.variety}/${order.order_id}`, fields, key);
  follow(order.order_id);
}
