import { Pencil, RotateCw, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import type { Order } from "../api/types";
import { count } from "../lib/format";
import { timeOf } from "../lib/time";
import { modifyOrder, repeatOrder } from "../ticket/open";
import { Button } from "../ui/Button";
import { Badge, Deal, priceText } from "../ui/Figures";
import { type Column, Table } from "../ui/Table";
import { cancel } from "./actions";
import { showOrder } from "./OrderDetail";
import { canCancel, canModify, isOpen, standing, summary } from "./rules";

function Status({ order }: { order: Order }) {
  const { tone, label } = standing(order);
  return <Badge tone={tone}>{label}</Badge>;
}

function Actions({ order }: { order: Order }) {
  const name = summary(order);
  if (!isOpen(order))
    return <Button small icon={RotateCw} label={`Repeat ${name}`} onClick={() => repeatOrder(order)} />;
  return (
    <>
      <Button
        small
        icon={Pencil}
        label={`Modify ${name}`}
        disabled={!canModify(order)}
        onClick={() => modifyOrder(order)}
      />
      <Button small icon={X} label={`Cancel ${name}`} disabled={!canCancel(order)} onClick={() => cancel(order)} />
    </>
  );
}

const COLUMNS: Column<Order>[] = [
  {
    title: "Time",
    width: 80,
    spare: 3,
    cell: (order) => timeOf(order.order_timestamp),
    sortBy: (order) => order.order_timestamp,
  },
  {
    title: "Instrument",
    width: 130,
    grows: true,
    cell: (order) => <Deal side={order.transaction_type} of={order} />,
    sortBy: (order) => order.tradingsymbol,
  },
  { title: "Product", width: 72, spare: 5, cell: (order) => (order.variety === "co" ? "Cover" : order.product) },
  {
    title: "Filled",
    width: 84,
    kind: "number",
    cell: (order) => `${count(order.filled_quantity)} / ${count(order.quantity)}`,
  },
  {
    title: "Price",
    width: 96,
    kind: "number",
    spare: 2,
    cell: (order) => priceText(order.status === "COMPLETE" ? order.average_price : order.price, order.instrument_token),
  },
  { title: "Status", width: 124, cell: (order) => <Status order={order} />, sortBy: (order) => order.status },
  {
    title: "What it means",
    width: 250,
    grows: true,
    spare: 4,
    cell(order) {
      const { sentence } = standing(order);
      return (
        <span class="muted" title={sentence}>
          {sentence}
        </span>
      );
    },
  },
  { title: "Actions", width: 72, kind: "actions", spare: 1, cell: (order) => <Actions order={order} /> },
];

export const OrderTable = (props: { label: string; rows: Order[]; empty?: ComponentChildren }) => (
  <Table
    columns={COLUMNS}
    keyOf={(order) => order.order_id}
    listingOf={(order) => order}
    onOpen={(order) => showOrder(order.order_id)}
    {...props}
  />
);
