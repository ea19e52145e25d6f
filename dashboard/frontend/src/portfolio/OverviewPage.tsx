import { ListChecks } from "lucide-preact";
import { NOTHING, rupees } from "../lib/format";
import { Link } from "../lib/router";
import { OrderTable } from "../orders/OrderTable";
import { funds, holdings, positions } from "../state/account";
import { book, openOrders } from "../state/orders";
import { useTicks } from "../state/quotes";
import { me } from "../state/session";
import { Stat, Stats } from "../ui/Figures";
import { Card, Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/States";
import { Allocation } from "./Allocation";
import { HoldingsValue } from "./HoldingsPage";
import { holdingDayProfit, holdingProfit, profit } from "./live";
import { LiveTotal } from "./PositionsPage";
import { PositionTable } from "./PositionTable";

const ORDERS_SHOWN = 8;

export function OverviewPage() {
  const [money, held] = [funds.data.value, holdings.data.value];
  useTicks(held);
  return (
    <Page
      title="Overview"
      actions={<span class="muted">{`${me.data.value?.user_name} · ${me.data.value?.user_id}`}</span>}
    >
      <Stats>
        <Stat label="Available to trade" note={money && `${rupees(money.utilised.debits)} in use`}>
          {money ? rupees(money.net) : NOTHING}
        </Stat>
        <Stat label="Positions P&L" note="Before charges">
          <LiveTotal rows={positions.data.value} of={profit} />
        </Stat>
        <Stat
          label="Holdings value"
          note={
            <>
              <LiveTotal rows={held} of={holdingDayProfit} /> today
            </>
          }
        >
          <HoldingsValue rows={held} />
        </Stat>
        <Stat label="Holdings P&L" note="Since you bought">
          <LiveTotal rows={held} of={holdingProfit} />
        </Stat>
      </Stats>
      <Card title="Positions" actions={<Link to="positions">All positions</Link>}>
        <Loaded from={positions}>{(rows) => <PositionTable rows={rows} />}</Loaded>
      </Card>
      <Card
        title="Open orders"
        actions={
          <Link to="orders">
            {openOrders.value.length > ORDERS_SHOWN ? `All ${openOrders.value.length} open orders` : "All orders"}
          </Link>
        }
      >
        <Loaded from={book}>
          {() => (
            <OrderTable
              label="Latest open orders"
              rows={openOrders.value.slice(0, ORDERS_SHOWN)}
              empty={
                <Empty icon={ListChecks} title="No open orders">
                  Choose an instrument in the watchlist, then press <kbd>B</kbd> to buy or <kbd>S</kbd> to sell.
                </Empty>
              }
            />
          )}
        </Loaded>
      </Card>
      {held && <Allocation holdings={held} />}
    </Page>
  );
}
