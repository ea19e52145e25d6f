import { useEffect, useState } from "preact/hooks";
import { api, messageOf } from "../api/client";
import { usePolling } from "../api/resource";
import type { Margin, Needs, OrderTerms } from "../api/types";
import { NOTHING, rupees } from "../lib/format";
import { isShort } from "../orders/rules";
import { funds, positions } from "../state/account";
import { openOrders } from "../state/orders";
import { Facts } from "../ui/Figures";
import { Notice } from "../ui/States";
import { isOffset } from "./exits";

const TYPING_PAUSE_MS = 150;
/** What a market order needs moves with the price, and so does what is available. */
export const ESTIMATE_EVERY_MS = 5000;

/** The margin and charges of an order, worked out by the broker as it is typed. */
export function Estimate({ terms }: { terms: OrderTerms | undefined }) {
  const [answer, setAnswer] = useState<{ asked: string; margin?: Margin & Needs; failure?: string }>();
  const [round, setRound] = useState(0);
  const [poll] = useState({ reload: () => setRound((last) => last + 1) });
  usePolling(poll, ESTIMATE_EVERY_MS);
  const asked = JSON.stringify(terms);
  useEffect(() => {
    if (!terms) return;
    let isCurrent = true;
    const ask = async () => {
      const result = await api.calculate<(Margin & Needs)[]>("/margins/orders?funds=true", [terms]).then(
        ([margin]) => ({ margin }),
        (error) => ({ failure: messageOf(error) }),
      );
      if (isCurrent) setAnswer({ asked, ...result });
    };
    const timer = setTimeout(ask, answer ? TYPING_PAUSE_MS : 0);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [asked, round, funds.data.value?.net]);

  const { margin, failure } = (terms && answer) || {};
  const lacks = margin && isShort(margin);
  const isLeveraged =
    terms && margin && margin.leverage > 1 && !isOffset(terms, positions.data.value ?? [], openOrders.value);
  const figure = (label: string, value: number | undefined, tone?: string) => (
    <span class={tone}>
      <small>{label}</small> <b>{value === undefined ? NOTHING : rupees(value)}</b>
    </span>
  );
  return (
    <>
      <details class="estimate" aria-busy={Boolean(terms) && answer?.asked !== asked}>
        <summary>
          {figure(isLeveraged ? `Margin (${margin.leverage}×)` : "Margin", margin?.total)}
          {figure("Charges", margin?.charges.total)}
          {figure("Available", margin?.available, lacks ? "down" : undefined)}
        </summary>
        {margin && <Charges of={margin.charges} />}
      </details>
      {lacks && <Shortfall of={margin} />}
      {failure && <Notice>No estimate: {failure}</Notice>}
    </>
  );
}

export const Shortfall = ({ of: { required, available } }: { of: Needs }) => (
  <Notice tone="bad">
    <b>Not enough funds.</b> It needs {rupees(required)} with charges, and {rupees(available)} is available.
  </Notice>
);

const Charges = ({ of: charges }: { of: Margin["charges"] }) => (
  <Facts
    of={[
      ["Brokerage", rupees(charges.brokerage)],
      [charges.transaction_tax_type.toUpperCase(), rupees(charges.transaction_tax)],
      ["Exchange", rupees(charges.exchange_turnover_charge)],
      ["SEBI", rupees(charges.sebi_turnover_charge)],
      ["Stamp duty", rupees(charges.stamp_duty)],
      ["GST", rupees(charges.gst.total)],
    ]}
  />
);
