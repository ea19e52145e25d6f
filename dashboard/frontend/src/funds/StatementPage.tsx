import { ReportPage } from "../reports/Report";
import { FUNDS_TABS } from "./FundsPage";

export const StatementPage = () => <ReportPage name="ledger" title="Statement" tabs={FUNDS_TABS} />;
