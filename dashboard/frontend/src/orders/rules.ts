/** What an order's state means, in the words that a client reads. */

import { digitsOf } from "../api/packets";
import type { Needs, Order, OrderType } from "../api/types";
import { count, rupees, words } from "../lib/format";
import type { Tone } from "../ui/Toasts";

const FINAL = new Set(["COMPLETE", "CANCELLED", "REJECTED"]);
const AT_REST = new Set(["OPEN", "TRIGGER PENDING", "AMO REQ RECEIVED"]);

export const isOpen = (order: Order) => !FINAL.has(order.status);
export const canModify = (order: Order) => AT_REST.has(order.status);
export const canCancel = (order: Order) => isOpen(order) && order.status !== "CANCEL PENDING";
export const isCoverStop = (order: Order) => order.variety === "co" && order.parent_order_id !== null;
/** A cover order's entry has a trigger price too: that of the stop which will follow it. */
export const isStop = (order: Order) => (order.variety === "co" ? isCoverStop(order) : order.trigger_price > 0);
/** The broker keeps it back until other orders have filled or been cancelled, or until its market can take it. */
export const isWaiting = (order: Order) => order.status === "VALIDATION PENDING" && Boolean(order.status_code);
/** An exit needs nothing, however little is available. */
export const isShort = ({ required, available }: Needs) => required > 0 && required > available;

/** The API shows a market order as the limit order that protects it. This is what was asked for. */
export function typeAskedFor(order: Order): OrderType {
  if (!order.tags?.includes("mktp")) return order.order_type;
  return order.order_type === "SL" || order.order_type === "SL-M" ? "SL-M" : "MARKET";
}

/** A copy of the book with the updates applied. One that is older than what the book has changes nothing. */
export function merged(book: ReadonlyMap<string, Order>, updates: Order[]): Map<string, Order> {
  const result = new Map(book);
  for (const order of updates) {
    if (order.sequence > (result.get(order.order_id)?.sequence ?? -1)) result.set(order.order_id, order);
  }
  return result;
}

export interface Standing {
  label: string;
  tone: Tone;
  sentence: string;
}

export function standing(order: Order): Standing {
  const [label, tone, sentence] = describe(order);
  const { status_message: message } = order;
  // The broker's own message has the cause and the numbers. Where it is the whole story, it stands alone.
  const isWholeStory = order.status === "REJECTED" || order.status_code === "AWAITING_EXCHANGE" || isWaiting(order);
  return { label, tone, sentence: message ? (isWholeStory ? message : `${sentence} ${message}`) : sentence };
}

function describe(order: Order): [string, Tone, string] {
  const price = (value: number) => rupees(value, digitsOf(order.instrument_token));
  const { filled_quantity: filled, quantity } = order;
  const verb = order.transaction_type === "BUY" ? "Bought" : "Sold";
  const done = `${verb} ${count(filled)}${filled < quantity ? ` of ${count(quantity)}` : ""} at ${price(order.average_price)}`;
  const waitsFor = `a ${order.transaction_type === "BUY" ? "seller" : "buyer"} at ${price(order.price)} or better`;
  switch (order.status) {
    case "PUT ORDER REQ RECEIVED":
    case "VALIDATION PENDING":
      return isWaiting(order) ? ["Waiting", "active", "Not sent yet."] : ["Placing", "waiting", "Placing your order."];
    case "OPEN PENDING":
      return [
        order.status_code === "AWAITING_EXCHANGE" ? "Unconfirmed" : "Sent",
        "waiting",
        "With the exchange, awaiting its confirmation. Do not place it again.",
      ];
    case "OPEN":
      if (filled) return ["Part filled", "active", `${done}; the rest waits for ${waitsFor}.`];
      return ["Open", "active", `Waiting for ${waitsFor}.`];
    case "TRIGGER PENDING":
      return ["Awaiting trigger", "active", `Waiting for the price to reach ${price(order.trigger_price)}.`];
    case "AMO REQ RECEIVED":
      return ["After market", "active", "Waiting for the market to open. Its margin is held."];
    case "MODIFY VALIDATION PENDING":
    case "MODIFY PENDING":
      return ["Modifying", "waiting", "Change asked for, not yet confirmed. It can still fill as it was."];
    case "MODIFIED":
      return ["Modified", "active", "The change was made."];
    case "CANCEL PENDING":
      return ["Cancelling", "waiting", "Cancel asked for, not yet confirmed. It can still fill."];
    case "COMPLETE":
      return ["Filled", "good", `${done}.`];
    case "CANCELLED":
      if (order.status_code === "FILL_AWAITED") return ["Cancelled", "waiting", "The rest was cancelled."];
      return ["Cancelled", "plain", filled ? `${done}; the rest was cancelled.` : "Cancelled with nothing filled."];
    case "REJECTED":
      return [order.status_code === "NOT_PLACED" ? "Not placed" : "Rejected", "bad", "It was refused."];
    default:
      return [words(order.status), "plain", ""];
  }
}

/** Such as "a stop for 10 at ₹1,440.00". */
export function termsInWords(order: Order): string {
  const [kind, price] = isStop(order) ? ["a stop", order.trigger_price] : ["an exit order", order.price];
  const left = count(order.quantity - order.filled_quantity);
  return `${kind} for ${left} at ${rupees(price, digitsOf(order.instrument_token))}`;
}

export const summary = (order: Pick<Order, "transaction_type" | "quantity" | "tradingsymbol">) =>
  `${words(order.transaction_type)} ${count(order.quantity)} ${order.tradingsymbol}`;
