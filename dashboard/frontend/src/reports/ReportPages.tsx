import type { Tabs } from "../ui/Page";
import { Calendar } from "./Calendar";
import { ReportPage } from "./Report";

export const REPORT_TABS: Tabs = [
  ["reports", "P&L"],
  ["reports/tradebook", "Tradebook"],
  ["reports/notes", "Contract notes"],
  ["reports/margins", "Margins"],
];

export const AFTER_CLOSE = "A day appears here once it has been billed, after the close.";

export const ProfitPage = () => (
  <ReportPage
    name="pnl"
    title="Profit and loss"
    tabs={REPORT_TABS}
    emptyNote={AFTER_CLOSE}
    extra={(range) => <Calendar key={range.from + range.to} range={range} />}
  />
);
export const TradebookPage = () => <ReportPage name="tradebook" title="Tradebook" tabs={REPORT_TABS} />;
export const MarginsPage = () => (
  <ReportPage name="margins" title="Margin statement" tabs={REPORT_TABS} emptyNote={AFTER_CLOSE} />
);
