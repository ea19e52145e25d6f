import type { Instrument, Variety } from "../api/types";
import { count, plural } from "../lib/format";
import { readNumber } from "../lib/numbers";
import { isCoverStop } from "../orders/rules";
import { Check, Choice, NumberField, TextField } from "../ui/Fields";
import type { Form } from "../ui/form";
import { allowed, choices, type Draft, legQuantity, PRODUCTS, TYPES, uses, VARIETIES } from "./draft";
import type { Purpose } from "./store";

const VALIDITIES = { DAY: "Day", IOC: "Immediate", TTL: "Minutes" };
const FURTHER = ["minutes", "disclosed", "protection", "tag"] as const;

export const labelled = <T extends string>(values: T[], labels: Record<T, string>) =>
  values.map((value) => [value, labels[value]] as const);

export function lotsHint(quantity: string, { lot_size }: Instrument) {
  const lots = readNumber(quantity) / lot_size;
  return lot_size > 1 && Number.isInteger(lots) ? `${plural(lots, "lot")} of ${count(lot_size)}` : undefined;
}

export function TicketFields({
  form,
  instrument,
  purpose,
}: {
  form: Form<Draft>;
  instrument: Instrument;
  purpose: Purpose;
}) {
  const { values: draft, bind } = form;
  const { products, types, validities } = choices(draft, instrument);
  const used = uses(draft, instrument);
  const isNew = purpose.kind !== "modify";
  const isCover = draft.variety === "co";
  const isStopLeg = !isNew && isCoverStop(purpose.order);
  const varieties: Variety[] = draft.auctionNumber ? ["auction"] : ["regular", "co", "iceberg", "amo"];
  const price = (name: "price" | "trigger", label: string, isUsed: boolean, placeholder?: string) => (
    <NumberField
      label={label}
      step={instrument.tick_size}
      {...bind(name)}
      {...(!isUsed && { disabled: true, value: "", placeholder })}
    />
  );
  return (
    <>
      {isNew && (
        <>
          <Choice
            label="Variety"
            options={labelled(varieties, VARIETIES)}
            value={draft.variety}
            onChange={(variety) => form.change(allowed({ ...draft, variety }, instrument))}
          />
          <Choice label="Product" options={labelled(products, PRODUCTS)} {...bind("product")} />
        </>
      )}
      {(isNew || !isCover) && <Choice label="Order type" options={labelled(types, TYPES)} {...bind("type")} />}
      <div class="fields">
        <NumberField
          label="Quantity"
          step={instrument.lot_size}
          hint={lotsHint(draft.quantity, instrument)}
          disabled={!isNew && isCover}
          {...bind("quantity")}
        />
        {price("price", "Price", used.price && !isStopLeg, "At market")}
        {price("trigger", isCover ? "Stop-loss" : "Trigger", used.trigger)}
      </div>
      {used.legs && isNew && (
        <NumberField
          label="Legs"
          hint={form.isValid && `The market sees ${count(legQuantity(draft, instrument))} at a time.`}
          {...bind("legs")}
        />
      )}
      {isNew && (
        <details open={FURTHER.some((name) => bind(name).problem) || undefined}>
          <summary>More options</summary>
          <div class="stack">
            <Choice label="Validity" showsLabel options={labelled(validities, VALIDITIES)} {...bind("validity")} />
            <div class="fields">
              {used.minutes && <NumberField label="Minutes" {...bind("minutes")} />}
              {used.disclosed && <NumberField label="Disclosed" placeholder="All" {...bind("disclosed")} />}
              {used.protection && <NumberField label="Protection %" placeholder="Automatic" {...bind("protection")} />}
              <TextField label="Tag" maxLength={20} {...bind("tag")} />
            </div>
            {used.autoslice && <Check label="Slice it at the exchange’s freeze quantity" {...bind("autoslice")} />}
            <Check label="Only reduce a position" {...bind("reduceOnly")} />
          </div>
        </details>
      )}
    </>
  );
}
