import type { Holding } from "../api/types";
import { decimal, rupees } from "../lib/format";
import { sum } from "../lib/numbers";
import { Card } from "../ui/Page";
import { worth } from "./live";
import { invested } from "./sums";

const NAMED = 7;

/** Each holding's share of the whole, at its cost until it has a price. */
export function Allocation({ holdings }: { holdings: Holding[] }) {
  const all = holdings
    .map((holding) => ({ name: holding.tradingsymbol, value: worth(holding) ?? invested(holding) }))
    .filter(({ value }) => value > 0)
    .sort((a, b) => b.value - a.value);
  const whole = sum(all, ({ value }) => value);
  const rest = all.slice(NAMED);
  const parts =
    rest.length > 1
      ? [...all.slice(0, NAMED), { name: `${rest.length} others`, value: sum(rest, ({ value }) => value) }]
      : all;
  if (!whole) return null;
  return (
    <Card title="Allocation">
      <div class="allocation">
        <div class="bar" aria-hidden>
          {parts.map(({ name, value }) => (
            <i key={name} title={name} style={{ flexGrow: value / whole }} />
          ))}
        </div>
        <ul>
          {parts.map(({ name, value }) => (
            <li key={name}>
              <b>{name}</b> {decimal((100 * value) / whole)}% <small class="muted">{rupees(value, 0)}</small>
            </li>
          ))}
        </ul>
      </div>
    </Card>
  );
}
