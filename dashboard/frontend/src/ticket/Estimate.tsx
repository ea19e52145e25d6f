import { useEffect, useState } from "preact/hooks";
import { api, messageOf } from "../api/client";
import type { Margin, OrderTerms } from "../api/types";
import { NOTHING, rupees } from "../lib/format";
import { funds } from "../state/account";
import { Facts } from "../ui/Figures";
import { Notice } from "../ui/States";

const TYPING_PAUSE_MS = 150;

/** The margin and charges of an order, worked out by the broker as it is typed. */
export function Estimate({ terms }: { terms: OrderTerms | undefined }) {
  const [answer, setAnswer] = useState<{ asked: string; margin?: Margin; failure?: string }>();
  const asked = JSON.stringify(terms);
  useEffect(() => {
    if (!terms) return;
    let isCurrent = true;
    const ask = async () => {
      const result = await api.calculate<Margin[]>("/margins/orders", [terms]).then(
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
  }, [asked]);

  const { margin, failure } = (terms && answer) || {};
  const available = funds.data.value?.net;
  const shortfall =
    margin && margin.total > 0 && available !== undefined ? margin.total + margin.charges.total - available : 0;
  const figure = (label: string, value: number | undefined, tone?: string) => (
    <span class={tone}>
      <small>{label}</small> <b>{value === undefined ? NOTHING : rupees(value)}</b>
    </span>
  );
  return (
    <>
      <details class="estimate" aria-busy={Boolean(terms) && answer?.asked !== asked}>
        <summary>
          {figure(margin && margin.leverage > 1 ? `Margin (${margin.leverage}×)` : "Margin", margin?.total)}
          {figure("Charges", margin?.charges.total)}
          {shortfall > 0 ? figure("You are short by", shortfall, "down") : figure("Available", available)}
        </summary>
        {margin && <Charges of={margin.charges} />}
      </details>
      {failure && <Notice>No estimate: {failure}</Notice>}
    </>
  );
}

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
