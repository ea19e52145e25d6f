import type { ComponentChildren } from "preact";
import { digitsOf } from "../api/packets";
import type { Named, Side } from "../api/types";
import { decimal, NOTHING, percent, signed, signOf } from "../lib/format";
import { titleOf } from "../state/instruments";
import { lastPrice, quoteOf } from "../state/quotes";
import type { Tone } from "./Toasts";

export const trendOf = (value: number) => ["down", "flat", "up"][signOf(value) + 1];
export const priceText = (price: number | null | undefined, token: number) =>
  price ? decimal(price, digitsOf(token)) : NOTHING;

/** A gain or a loss, which is undefined when there is no price to work it out from. */
export function Change({ value, as = signed }: { value: number | undefined; as?: (value: number) => string }) {
  return value === undefined ? NOTHING : <span class={trendOf(value)}>{as(value)}</span>;
}

/** Calls `figure` here, so that a tick redraws this cell and not the table around it. */
export const Live = ({ figure }: { figure: () => ComponentChildren }) => <span class="live">{figure()}</span>;

export const LastPrice = ({ of: row }: { of: { instrument_token: number; last_price?: number | null } }) => (
  <span class="live">{priceText(lastPrice(row), row.instrument_token)}</span>
);

export function DayChange({ token }: { token: number }) {
  const quote = quoteOf(token).value;
  if (!quote?.close || !quote.last) return <span class="day-change" />;
  const change = quote.last - quote.close;
  const share = (100 * change) / quote.close;
  return (
    <span class={`day-change live ${trendOf(share)}`}>{`${signed(change, digitsOf(token))} (${percent(share)})`}</span>
  );
}

export const Scrip = ({ of: named }: { of: Named }) => (
  <span class="scrip" title={named.tradingsymbol}>
    <b>{titleOf(named)}</b> <small>{named.exchange}</small>
  </span>
);

export const Deal = ({ side, of: named }: { side: Side; of: Named }) => (
  <span class="deal">
    <span class={`tag ${side.toLowerCase()}`}>{side === "BUY" ? "Buy" : "Sell"}</span> <Scrip of={named} />
  </span>
);

export const Badge = ({ tone, children }: { tone: Tone; children: ComponentChildren }) => (
  <span class={`badge ${tone}`}>{children}</span>
);

export const Stats = ({ children }: { children: ComponentChildren }) => <dl class="stats">{children}</dl>;

export function Stat(props: { label: string; note?: ComponentChildren; children: ComponentChildren }) {
  return (
    <div>
      <dt>{props.label}</dt>
      <dd>
        {props.children}
        {props.note && <small>{props.note}</small>}
      </dd>
    </div>
  );
}

type Fact = readonly [label: string, value: ComponentChildren];

export function Facts({ of: facts }: { of: (Fact | false)[] }) {
  return (
    <dl class="facts">
      {facts.map(
        (fact) =>
          fact && (
            <div key={fact[0]}>
              <dt>{fact[0]}</dt>
              <dd>{fact[1]}</dd>
            </div>
          ),
      )}
    </dl>
  );
}
