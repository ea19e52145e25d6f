import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { DAY_S, wallSeconds } from "../lib/time";
import { status, tradingDate } from "../state/market";
import { Button } from "../ui/Button";
import { TextField } from "../ui/Fields";
import { useForm } from "../ui/form";
import { Loaded } from "../ui/States";

export type Range = { from: string; to: string };
type Content = (range: Range, picker: ComponentChildren) => ComponentChildren;

const MOST_DAYS = 366;

const yearSoFar = (to: string): Range => ({ from: `${Number(to.slice(0, 4)) - Number(to.slice(5) < "04")}-04-01`, to });

/** Gives its content a range of dates, at first the financial year so far, and the form that changes it. */
export function WithRange({ children }: { children: Content }) {
  const today = tradingDate.value;
  return today ? <Chosen initial={yearSoFar(today)} content={children} /> : <Loaded from={status}>{() => null}</Loaded>;
}

function Chosen({ initial, content }: { initial: Range; content: Content }) {
  const [range, setRange] = useState(initial);
  const form = useForm({
    initial,
    check({ from, to }) {
      const days = (wallSeconds(to) - wallSeconds(from)) / DAY_S + 1;
      const span =
        days < 1 ? "It cannot be before the start." : days > MOST_DAYS ? "Choose a year at most." : undefined;
      return { from: from ? undefined : "Enter a date.", to: to ? span : "Enter a date." };
    },
    submit: async (values) => setRange(values),
  });
  return content(
    range,
    <form class="toolbar controls" noValidate onSubmit={form.onSubmit}>
      <TextField label="From" type="date" {...form.bind("from")} />
      <TextField label="To" type="date" {...form.bind("to")} />
      <Button submits>Show</Button>
    </form>,
  );
}
