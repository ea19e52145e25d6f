import { useEffect } from "preact/hooks";
import { api } from "../api/client";
import { useLoad } from "../api/resource";
import type { Order, Trade } from "../api/types";
import { count } from "../lib/format";
import { timeOf } from "../lib/time";
import { book } from "../state/orders";
import { VARIETIES } from "../ticket/draft";
import { modifyOrder, repeatOrder } from "../ticket/open";
import { Button } from "../ui/Button";
import { closeDialog, Dialog, showDialog } from "../ui/Dialog";
import { Facts, priceText } from "../ui/Figures";
import { Loaded, Notice } from "../ui/States";
import { cancel } from "./actions";
import { canCancel, canModify, isCoverStop, standing, summary, typeAskedFor } from "./rules";

export const showOrder = (id: string) => showDialog(<OrderDetail id={id} />);

function OrderDetail({ id }: { id: string }) {
  const order = book.data.value?.get(id);
  const past = useLoad(
    () => Promise.all([api.get<Order[]>(`/orders/${id}`), api.get<Trade[]>(`/orders/${id}/trades`)]),
    id,
  );
  useEffect(() => void (past.data.peek() && past.reload()), [order?.sequence]);
  if (!order) return <Dialog title="Order">It is no longer in today’s order book.</Dialog>;

  const { label, tone, sentence } = standing(order);
  const price = (value: number) => priceText(value, order.instrument_token);
  const { iceberg } = order.meta;
  const leaveTo = (act: (order: Order) => unknown) => () => {
    closeDialog();
    act(order);
  };
  return (
    <Dialog title={summary(order)} shape="drawer">
      <div class="stack">
        <Notice tone={tone}>
          <b>{label}.</b> {sentence}
        </Notice>
        <div class="toolbar">
          {canModify(order) && <Button onClick={leaveTo(modifyOrder)}>Modify</Button>}
          {canCancel(order) && (
            <Button onClick={leaveTo(cancel)}>{isCoverStop(order) ? "Exit" : "Cancel order"}</Button>
          )}
          <Button onClick={leaveTo(repeatOrder)}>Repeat</Button>
        </div>
        <Facts
          of={[
            ["Order", `${VARIETIES[order.variety]} · ${order.product} · ${typeAskedFor(order)} · ${order.validity}`],
            ["Filled", `${count(order.filled_quantity)} of ${count(order.quantity)}`],
            ["Limit price", price(order.price)],
            order.trigger_price > 0 && ["Trigger price", price(order.trigger_price)],
            order.filled_quantity > 0 && ["Average price", price(order.average_price)],
            !!iceberg && [
              "Iceberg",
              `Leg ${iceberg.leg} of ${iceberg.legs}, of ${count(iceberg.total_quantity)} in all`,
            ],
            !!order.tag && ["Tag", order.tag],
            ["Order number", order.order_id],
            !!order.exchange_order_id && [`${order.exchange} order number`, order.exchange_order_id],
          ]}
        />
        <h3>Timeline</h3>
        <Loaded from={past}>
          {([history, fills]) => (
            <>
              <Timeline history={history} />
              {fills.length > 0 && <h3>Trades</h3>}
              <Facts
                of={fills.map((fill) => [
                  `${timeOf(fill.fill_timestamp)} · No. ${fill.trade_id}`,
                  `${count(fill.quantity)} at ${price(fill.average_price)}`,
                ])}
              />
            </>
          )}
        </Loaded>
      </div>
    </Dialog>
  );
}

function Timeline({ history }: { history: Order[] }) {
  const steps = history
    .map((state) => ({ ...standing(state), at: timeOf(state.order_timestamp) }))
    .filter((step, index, all) => step.sentence !== all[index - 1]?.sentence);
  return (
    <ol class="timeline">
      {steps.map(({ at, label, tone, sentence }, index) => (
        <li key={index} class={tone}>
          <b>{label}</b> <small class="muted">{at}</small>
          <p class="muted">{sentence}</p>
        </li>
      ))}
    </ol>
  );
}
