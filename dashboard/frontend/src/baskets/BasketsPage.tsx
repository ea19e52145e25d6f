import { Pencil, Plus, ShoppingBasket, X } from "lucide-preact";
import { useEffect } from "preact/hooks";
import { api } from "../api/client";
import { useLoad } from "../api/resource";
import type { Basket, Margin, OrderTerms } from "../api/types";
import { count, decimal, rupees } from "../lib/format";
import { digitsFor, sum } from "../lib/numbers";
import { summary } from "../orders/rules";
import { ORDER_TABS } from "../orders/tabs";
import { TYPES } from "../ticket/draft";
import { openTicket } from "../ticket/open";
import { Button } from "../ui/Button";
import { confirm } from "../ui/Dialog";
import { Deal, Stat, Stats } from "../ui/Figures";
import { MenuButton } from "../ui/Menu";
import { askName } from "../ui/NameDialog";
import { Card, Page } from "../ui/Page";
import { pickInstrument } from "../ui/pickInstrument";
import { Empty, Loaded } from "../ui/States";
import { type Column, Table } from "../ui/Table";
import { orToast } from "../ui/Toasts";
import { place } from "./placing";
import { baskets, changeItems } from "./store";

type Item = OrderTerms & { index: number };

const priceOf = ({ price, order_type }: Item) => (price ? decimal(price, digitsFor(price)) : TYPES[order_type]);

const columns = (basketId: number): Column<Item>[] => [
  {
    title: "Instrument",
    width: 160,
    grows: true,
    cell: (item) => <Deal side={item.transaction_type} of={item} />,
  },
  { title: "Product", width: 80, spare: 2, cell: (item) => item.product },
  { title: "Quantity", width: 76, kind: "number", cell: (item) => count(item.quantity) },
  { title: "Price", width: 110, kind: "number", spare: 1, cell: priceOf },
  {
    title: "Actions",
    width: 72,
    kind: "actions",
    cell: ({ index, ...item }) => (
      <>
        <Button
          small
          icon={Pencil}
          label={`Change ${summary(item)}`}
          onClick={() => openTicket(item, item, { kind: "basket", basketId, index })}
        />
        <Button
          small
          icon={X}
          label={`Remove ${summary(item)}`}
          onClick={() => orToast(changeItems(basketId, (items) => items.toSpliced(index, 1)))}
        />
      </>
    ),
  },
];

function BasketMargin({ items }: { items: OrderTerms[] }) {
  const margins = useLoad(
    () => api.calculate<{ initial: Margin; final: Margin; orders: Margin[] }>("/margins/basket", items),
    items,
  );
  return (
    <Loaded from={margins}>
      {({ initial, final, orders }) => (
        <Stats>
          <Stat label="Margin to place">{rupees(initial.total)}</Stat>
          <Stat label="Hedged, once filled">{rupees(final.total)}</Stat>
          <Stat label="Hedging saves">{rupees(Math.max(0, initial.total - final.total))}</Stat>
          <Stat label="Charges">{rupees(sum(orders, ({ charges }) => charges.total))}</Stat>
        </Stats>
      )}
    </Loaded>
  );
}

function BasketCard({ basket }: { basket: Basket }) {
  const { id, name, items } = basket;
  const add = () =>
    pickInstrument("Add an order", (instrument) => openTicket(instrument, {}, { kind: "basket", basketId: id }));
  const rename = (name: string) => api.put(`/baskets/${id}`, { name }).then(baskets.reload);
  const remove = () => api.delete(`/baskets/${id}`).then(baskets.reload);
  const menu = () => [
    { label: "Rename", act: () => askName("Rename basket", rename, name) },
    {
      label: "Delete",
      act: () =>
        confirm({
          title: "Delete this basket?",
          detail: `“${name}” will be gone for good.`,
          action: "Delete",
          act: remove,
        }),
    },
  ];
  const actions = (
    <>
      <Button small icon={Plus} onClick={add}>
        Add an order
      </Button>
      <Button small look="primary" disabled={!items.length} onClick={() => place(basket)}>
        Place
      </Button>
      <MenuButton label={`More for ${name}`} items={menu} />
    </>
  );
  return (
    <Card title={name} actions={actions}>
      <Table
        label={`Orders of basket ${id}`}
        columns={columns(id)}
        rows={items.map((item, index) => ({ ...item, index }))}
        empty={<Empty icon={ShoppingBasket} title="This basket is empty" />}
      />
      {items.length > 0 && <BasketMargin items={items} />}
    </Card>
  );
}

export function BasketsPage() {
  useEffect(() => void baskets.reload(), []);
  const create = (name: string) => api.post("/baskets", { name, items: "[]" }).then(baskets.reload);
  const actions = (
    <Button icon={Plus} onClick={() => askName("New basket", create)}>
      New basket
    </Button>
  );
  return (
    <Page title="Baskets" tabs={ORDER_TABS} actions={actions}>
      <Loaded from={baskets}>
        {(all) =>
          all.length ? (
            all.map((basket) => <BasketCard key={basket.id} basket={basket} />)
          ) : (
            <Card>
              <Empty icon={ShoppingBasket} title="No baskets">
                A basket places several orders together, and shows what hedging saves in margin.
              </Empty>
            </Card>
          )
        }
      </Loaded>
    </Page>
  );
}
