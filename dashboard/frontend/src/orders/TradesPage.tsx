import { ArrowLeftRight } from "lucide-preact";
import { useEffect } from "preact/hooks";
import type { Trade } from "../api/types";
import { count } from "../lib/format";
import { timeOf } from "../lib/time";
import { trades } from "../state/orders";
import { Deal, priceText } from "../ui/Figures";
import { Card, Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/States";
import { type Column, Table } from "../ui/Table";
import { showOrder } from "./OrderDetail";
import { ORDER_TABS } from "./tabs";

const COLUMNS: Column<Trade>[] = [
  {
    title: "Time",
    width: 80,
    spare: 1,
    cell: (trade) => timeOf(trade.fill_timestamp),
    sortBy: (trade) => trade.fill_timestamp,
  },
  {
    title: "Instrument",
    width: 160,
    grows: true,
    cell: (trade) => <Deal side={trade.transaction_type} of={trade} />,
    sortBy: (trade) => trade.tradingsymbol,
  },
  { title: "Product", width: 80, spare: 2, cell: (trade) => trade.product },
  { title: "Quantity", width: 84, kind: "number", cell: (trade) => count(trade.quantity) },
  {
    title: "Price",
    width: 100,
    kind: "number",
    cell: (trade) => priceText(trade.average_price, trade.instrument_token),
  },
  { title: "Trade number", width: 150, kind: "number", spare: 3, cell: (trade) => trade.trade_id },
  { title: "Order number", width: 180, kind: "number", spare: 4, cell: (trade) => trade.order_id },
];

export function TradesPage() {
  useEffect(() => void trades.reload(), []);
  return (
    <Page title="Trades" tabs={ORDER_TABS}>
      <Card>
        <Loaded from={trades}>
          {(rows) => (
            <Table
              label="Trades"
              columns={COLUMNS}
              rows={rows.toReversed()}
              keyOf={(trade) => `${trade.order_id} ${trade.trade_id}`}
              listingOf={(trade) => trade}
              onOpen={(trade) => showOrder(trade.order_id)}
              empty={
                <Empty icon={ArrowLeftRight} title="No trades today">
                  Earlier days are in the tradebook, under Reports.
                </Empty>
              }
            />
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
