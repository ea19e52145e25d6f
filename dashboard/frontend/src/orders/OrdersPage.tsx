import { ListChecks, SearchX } from "lucide-preact";
import { useState } from "preact/hooks";
import type { Order } from "../api/types";
import { count } from "../lib/format";
import { book, openOrders, orders } from "../state/orders";
import { Button } from "../ui/Button";
import { Choice } from "../ui/Fields";
import { Card, Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/States";
import { cancelAll } from "./actions";
import { OrderTable } from "./OrderTable";
import { isOpen } from "./rules";
import { ORDER_TABS } from "./tabs";

const VIEWS = {
  All: () => true,
  Open: isOpen,
  Filled: (order: Order) => order.filled_quantity > 0,
  Rejected: (order: Order) => order.status === "REJECTED",
};
type View = keyof typeof VIEWS;

export function OrdersPage() {
  const [view, setView] = useState<View>("All");
  const [text, setText] = useState("");
  const wanted = text.trim().toUpperCase();
  const matching = orders.value.filter(
    (order) => !wanted || `${order.tradingsymbol} ${order.tag ?? ""} ${order.order_id}`.toUpperCase().includes(wanted),
  );
  const views = (Object.keys(VIEWS) as View[]).map(
    (name) => [name, `${name} ${count(matching.filter(VIEWS[name]).length)}`] as const,
  );
  const empty = orders.value.length ? (
    <Empty icon={SearchX} title="No order matches" />
  ) : (
    <Empty icon={ListChecks} title="No orders today">
      Choose an instrument in the watchlist, then press <kbd>B</kbd> to buy or <kbd>S</kbd> to sell.
    </Empty>
  );
  return (
    <Page title="Orders" tabs={ORDER_TABS}>
      <div class="toolbar">
        <Choice label="Show" options={views} value={view} onChange={setView} />
        <input
          type="search"
          class="filter"
          aria-label="Filter orders"
          placeholder="Symbol, tag or number"
          value={text}
          onInput={(event) => setText(event.currentTarget.value)}
        />
        <span class="spring" />
        <Button disabled={!openOrders.value.length} onClick={cancelAll}>
          Cancel all
        </Button>
      </div>
      <Card>
        <Loaded from={book}>
          {() => <OrderTable label="Orders" rows={matching.filter(VIEWS[view])} empty={empty} />}
        </Loaded>
      </Card>
    </Page>
  );
}
