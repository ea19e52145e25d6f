import { api, newKey } from "../api/client";
import type { Named, Order } from "../api/types";
import { count, plural } from "../lib/format";
import { openOrders } from "../state/orders";
import { confirm, Dialog, showDialog } from "../ui/Dialog";
import { Notice } from "../ui/States";
import { orToast, toast } from "../ui/Toasts";
import { follow } from "./OrderToast";
import { isCoverStop } from "./rules";

export function cancel(order: Order) {
  async function act(key: string) {
    await api.delete(`/orders/${order.variety}/${order.order_id}`, {}, key);
    follow(order.order_id);
  }
  if (!isCoverStop(order)) return orToast(act(newKey()));
  return confirm({
    title: `Exit ${order.tradingsymbol}?`,
    detail: "This is the stop-loss of a cover order. Cancelling it closes the position at the market price.",
    action: "Exit",
    act,
  });
}

type Item = Named & { quantity: number };

export interface Sweep {
  done: Item[];
  not_done: (Item & { message: string })[];
}

/** Says what a sweep did, and keeps on the screen whatever it could not do. */
export function report(title: string, left: Sweep["not_done"]) {
  if (!left.length) return toast(title);
  showDialog(
    <Dialog title={title}>
      <div class="stack">
        <p>These were left as they are:</p>
        {left.map((item, index) => (
          <Notice key={index} tone="bad">
            <b>{`${count(item.quantity)} ${item.tradingsymbol}`}</b> {item.message}
          </Notice>
        ))}
      </div>
    </Dialog>,
  );
}

export const cancelAll = () =>
  confirm({
    title: `Cancel ${plural(openOrders.value.length, "open order")}?`,
    detail: "An order can still fill before the exchange takes its cancel. Your positions stay as they are.",
    action: "Cancel all",
    async act(key) {
      const { done, not_done } = await api.post<Sweep>("/orders/cancel-all", {}, key);
      report(`Asked to cancel ${plural(done.length, "order")}`, not_done);
    },
  });
