/** How an order meets the position, and the open orders, that the client already has in its instrument. */

import type { Named, Order, OrderTerms, Position, Product } from "../api/types";
import { isShare } from "./draft";

type Held = Named & { product: Product };

/** A share is one position on both exchanges. */
const isSame = (one: Held, other: Held) =>
  one.tradingsymbol === other.tradingsymbol &&
  one.product === other.product &&
  (one.exchange === other.exchange || (isShare(one) && isShare(other)));

/** The open orders that close the same position as this exit. */
export const exitsInTheWay = (exit: OrderTerms, open: Order[]) =>
  open.filter((order) => isSame(order, exit) && order.transaction_type === exit.transaction_type);

/** Whether something on the other side pays part of its margin. What is left then says nothing of its leverage. */
export const isOffset = (terms: OrderTerms, positions: Position[], open: Order[]) =>
  positions.some((each) => isSame(each, terms) && each.quantity * (terms.transaction_type === "BUY" ? 1 : -1) < 0) ||
  open.some((order) => isSame(order, terms) && order.transaction_type !== terms.transaction_type);
