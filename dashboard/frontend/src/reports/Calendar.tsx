import { ChevronLeft, ChevronRight } from "lucide-preact";
import { useState } from "preact/hooks";
import { useResource } from "../api/resource";
import { count, signed, signedRupees } from "../lib/format";
import { sum } from "../lib/numbers";
import { addDays, dateOf } from "../lib/time";
import { isNarrow } from "../state/theme";
import { Button } from "../ui/Button";
import { Change, trendOf } from "../ui/Figures";
import { Card } from "../ui/Page";
import { Loaded } from "../ui/States";
import type { Range } from "./Range";
import type { Report } from "./Report";

const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];

/** The dates of the weeks that a month touches, from Monday. */
function weeksOf(month: string): string[][] {
  const first = `${month}-01`;
  const monday = addDays(first, -((new Date(first).getUTCDay() + 6) % 7));
  const weeks = Array.from({ length: 6 }, (_, week) => WEEKDAYS.map((_, day) => addDays(monday, 7 * week + day)));
  return weeks.filter((days) => days.some((day) => day.startsWith(month)));
}

/** A phone's cell has room for five characters or so. */
const short = (value: number) => (Math.abs(value) < 1000 ? signed(value, 0) : `${signed(value / 1000, 0)}k`);

export function Calendar({ range }: { range: Range }) {
  const report = useResource<Report<{ date: string; net: number }>>("/reports/pnl-by-day", range);
  const [chosen, choose] = useState<string>();
  const days = report.data.value?.rows ?? [];
  const month = chosen ?? (days.at(-1)?.date ?? range.to).slice(0, 7);
  const inMonth = days.filter(({ date }) => date.startsWith(month));
  const largest = Math.max(1, ...inMonth.map(({ net }) => Math.abs(net)));
  const step = (days: number) => () => choose(addDays(`${month}-15`, days).slice(0, 7));

  function cell(date: string) {
    const net = inMonth.find((day) => day.date === date)?.net;
    if (!date.startsWith(month)) return <td key={date} class="outside" />;
    return (
      <td
        key={date}
        class={net ? trendOf(net) : undefined}
        style={{ "--depth": `${4 + (10 * Math.abs(net ?? 0)) / largest}%` }}
      >
        <small>{count(Number(date.slice(8)))}</small>
        {net !== undefined && <b>{isNarrow.value ? short(net) : signed(net)}</b>}
      </td>
    );
  }

  const actions = (
    <>
      <span>
        <Change value={sum(inMonth, ({ net }) => net)} as={signedRupees} /> <span class="muted">after charges</span>
      </span>
      <Button
        small
        icon={ChevronLeft}
        label="Earlier month"
        disabled={month <= range.from.slice(0, 7)}
        onClick={step(-30)}
      />
      <Button
        small
        icon={ChevronRight}
        label="Later month"
        disabled={month >= range.to.slice(0, 7)}
        onClick={step(30)}
      />
    </>
  );
  return (
    <Card title={dateOf(`${month}-01`).slice(2)} actions={actions}>
      <Loaded from={report}>
        {() => (
          <table class="calendar" aria-label="Profit and loss by day">
            <thead>
              <tr>
                {WEEKDAYS.map((name) => (
                  <th key={name} scope="col">
                    {name}
                  </th>
                ))}
              </tr>
            </thead>
            <tbody>
              {weeksOf(month).map((week) => (
                <tr key={week[0]}>{week.map(cell)}</tr>
              ))}
            </tbody>
          </table>
        )}
      </Loaded>
    </Card>
  );
}
