import type { Instrument } from "../api/types";
import { count } from "../lib/format";
import { isStop, termsInWords } from "../orders/rules";
import { openOrders } from "../state/orders";
import { Check } from "../ui/Fields";
import type { Form } from "../ui/form";
import { Notice } from "../ui/States";
import { type Draft, termsOf, uses } from "./draft";
import { exitsInTheWay } from "./exits";

const MOST_NAMED = 3;

/** Says what an exit does to the stops and other exits on its position. */
export function Replacing({ form, instrument }: { form: Form<Draft>; instrument: Instrument }) {
  const { values: draft, bind } = form;
  const others = exitsInTheWay(termsOf(draft, instrument), openOrders.value);
  if (!others.length || !draft.reduceOnly) return null;
  const canReplace = uses(draft, instrument).replaceExits;
  const named = others.slice(0, MOST_NAMED).map(termsInWords).join(", ");
  const more = others.length > MOST_NAMED ? ` and ${count(others.length - MOST_NAMED)} more` : "";
  const those = others.length > 1 ? "those are" : "that is";
  const losesStop = draft.type === "LIMIT" && others.some(isStop);
  return (
    <>
      <Notice>
        <b>{`This position has ${named}${more}.`}</b>{" "}
        {canReplace && draft.replaceExits
          ? `Once this exit can be sent, ${those} cancelled, or cut to what is left of the position.` +
            (losesStop ? " While your limit order waits to fill, no stop guards its quantity." : "")
          : `While ${those} open, this order is accepted only for the rest of the position.`}
      </Notice>
      {canReplace && <Check label="Replace the orders in its way" {...bind("replaceExits")} />}
    </>
  );
}
