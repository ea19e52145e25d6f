import {
  Briefcase,
  ChartCandlestick,
  Compass,
  FileText,
  Layers,
  LayoutGrid,
  ListChecks,
  Rows3,
  Wallet,
} from "lucide-preact";
import type { ComponentType } from "preact";
import { BasketsPage } from "../baskets/BasketsPage";
import { FundsPage } from "../funds/FundsPage";
import { StatementPage } from "../funds/StatementPage";
import { Link } from "../lib/router";
import { ChainPage } from "../options/ChainPage";
import { OrdersPage } from "../orders/OrdersPage";
import { TradesPage } from "../orders/TradesPage";
import { HoldingsPage } from "../portfolio/HoldingsPage";
import { OverviewPage } from "../portfolio/OverviewPage";
import { PositionsPage } from "../portfolio/PositionsPage";
import { NotesPage } from "../reports/NotesPage";
import { MarginsPage, ProfitPage, TradebookPage } from "../reports/ReportPages";
import { AccountPage } from "../settings/AccountPage";
import { AppsPage } from "../settings/AppsPage";
import { SecurityPage } from "../settings/SecurityPage";
import { isNarrow } from "../state/theme";
import { AlertsPage } from "../triggers/AlertsPage";
import { GttPage } from "../triggers/GttPage";
import { Page, useTitle } from "../ui/Page";
import { Empty } from "../ui/States";
import { Sidebar } from "../watchlist/Sidebar";
import { lazy } from "./lazy";

export const SECTIONS = [
  { to: "", title: "Overview", icon: LayoutGrid },
  { to: "orders", title: "Orders", icon: ListChecks },
  { to: "positions", title: "Positions", icon: Layers },
  { to: "holdings", title: "Holdings", icon: Briefcase },
  { to: "chart", title: "Chart", icon: ChartCandlestick },
  { to: "options", title: "Options", icon: Rows3 },
  { to: "funds", title: "Funds", icon: Wallet },
  { to: "reports", title: "Reports", icon: FileText },
];

function WatchlistPage() {
  useTitle("Watchlist");
  return (
    <>
      <h1 class="unseen">Watchlist</h1>
      <Sidebar />
    </>
  );
}

const NotFound = () => (
  <Page title="No such page">
    <Empty icon={Compass} title="There is nothing at this address">
      <Link to="">Go to the overview</Link>
    </Empty>
  </Page>
);

const PAGES = new Map<string, ComponentType>([
  ["", OverviewPage],
  ["watchlist", () => (isNarrow.value ? <WatchlistPage /> : <OverviewPage />)],
  ["orders", OrdersPage],
  ["orders/trades", TradesPage],
  ["orders/gtt", GttPage],
  ["orders/alerts", AlertsPage],
  ["orders/baskets", BasketsPage],
  ["positions", PositionsPage],
  ["holdings", HoldingsPage],
  ["chart", lazy(async () => (await import("../chart/ChartPage")).ChartPage)],
  ["options", ChainPage],
  ["funds", FundsPage],
  ["funds/statement", StatementPage],
  ["reports", ProfitPage],
  ["reports/tradebook", TradebookPage],
  ["reports/notes", NotesPage],
  ["reports/margins", MarginsPage],
  ["settings", AccountPage],
  ["settings/security", SecurityPage],
  ["settings/apps", AppsPage],
]);

export const pageAt = (path: string) => PAGES.get(path) ?? NotFound;
