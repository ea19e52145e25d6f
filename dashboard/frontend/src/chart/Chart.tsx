import { effect, type ReadonlySignal, useSignal } from "@preact/signals";
import { ChartCandlestick } from "lucide-preact";
import { useEffect, useMemo, useRef } from "preact/hooks";
import { digitsOf } from "../api/packets";
import { usePolling } from "../api/resource";
import { brief, count, words } from "../lib/format";
import { groupBy } from "../lib/lists";
import { sum } from "../lib/numbers";
import { wallSeconds } from "../lib/time";
import { positions } from "../state/account";
import { connection } from "../state/market";
import { openOrders, trades } from "../state/orders";
import { quoteOf, useWatching } from "../state/quotes";
import { theme } from "../state/theme";
import { priceText } from "../ui/Figures";
import { Empty, Loaded } from "../ui/States";
import type { Candle, Interval } from "./candles";
import { Drawing, type Fill, type Level } from "./Drawing";
import { History } from "./History";

// A tick carries only the latest trade, so the highs and lows between ticks come from the broker's candles.
const CORRECTION_MS = 10_000;
const MOST_LEVELS = 30;

function levelsOf(token: number): Level[] {
  const held = (positions.data.value ?? [])
    .filter((each) => each.instrument_token === token && each.quantity)
    .map(({ average_price: price, quantity }): Level => {
      const [side, name] = quantity > 0 ? (["BUY", "Long"] as const) : (["SELL", "Short"] as const);
      return { price, side, title: `${name} ${count(Math.abs(quantity))}`, isHeld: true };
    });
  const resting = openOrders.value
    .filter((order) => order.instrument_token === token)
    .map((order) => {
      const isStop = order.status === "TRIGGER PENDING";
      const name = `${words(order.transaction_type)}${isStop ? " stop" : ""}`;
      const left = order.quantity - order.filled_quantity;
      return { name, left, side: order.transaction_type, price: isStop ? order.trigger_price : order.price };
    });
  const asked = [...groupBy(resting, ({ name, price }) => `${name} ${price}`).values()].flatMap(([first, ...others]) =>
    first
      ? { ...first, title: `${first.name} ${count(first.left + sum(others, ({ left }) => left))}`, isHeld: false }
      : [],
  );
  return [...held, ...asked].slice(0, MOST_LEVELS);
}

/** One for each side of each candle in which the client traded. */
function fillsOf(token: number, candles: Candle[]): Fill[] {
  const fills = new Map<string, Fill>();
  for (const { instrument_token, fill_timestamp, transaction_type: side } of trades.data.value ?? []) {
    const at = instrument_token === token ? wallSeconds(fill_timestamp) : 0;
    const time = at && candles.findLast((candle) => candle.time <= at)?.time;
    if (time) fills.set(`${time} ${side}`, { time, side });
  }
  return [...fills.values()].sort((a, b) => a.time - b.time);
}

interface ChartProps {
  token: number;
  interval: Interval;
  today: string;
  indicators: ReadonlySignal<string[]>;
}

export function Chart({ token, interval, today, indicators }: ChartProps) {
  const element = useRef<HTMLDivElement>(null);
  const history = useMemo(() => new History(token, interval, today), [token, interval, today]);
  const pointed = useSignal<Candle | undefined>(undefined);
  useWatching([token], "full");
  usePolling(history.latest, CORRECTION_MS);
  useEffect(() => void history.latest.reload(), [history, connection.value]);
  useEffect(() => quoteOf(token).subscribe((quote) => history.take(quote)), [history]);
  useEffect(() => void trades.reload(), []);

  useEffect(() => {
    const drawing = new Drawing(element.current as HTMLElement, {
      digits: digitsOf(token),
      showsTime: interval !== "day",
      onNearStart: () => history.loadEarlier(),
      onPoint(candle) {
        pointed.value = candle;
      },
    });
    const stops = [
      history.candles.subscribe((candles) => drawing.showCandles(candles)),
      indicators.subscribe((names) => drawing.showIndicators(names)),
      effect(() => drawing.showLevels(levelsOf(token))),
      effect(() => drawing.showFills(fillsOf(token, history.candles.value))),
    ];
    return () => {
      for (const stop of stops) stop();
      drawing.remove();
    };
  }, [history, theme.value]);

  return (
    <div class="chart">
      <div ref={element} role="img" aria-label="Candles, with your orders and positions" />
      <div class="overlay">
        <Loaded from={history.latest}>{() => <Legend history={history} token={token} pointed={pointed} />}</Loaded>
      </div>
    </div>
  );
}

function Legend({
  history,
  token,
  pointed,
}: {
  history: History;
  token: number;
  pointed: ReadonlySignal<Candle | undefined>;
}) {
  const candle = pointed.value ?? history.candles.value.at(-1);
  if (!candle) {
    return (
      <Empty icon={ChartCandlestick} title="No trades in this period">
        The first candle appears with the first trade.
      </Empty>
    );
  }
  const prices = { O: candle.open, H: candle.high, L: candle.low, C: candle.close };
  return (
    <p class="legend">
      {Object.entries(prices).map(([letter, price]) => (
        <span key={letter}>
          <small>{letter}</small> {priceText(price, token)}
        </span>
      ))}
      {candle.volume > 0 && (
        <span>
          <small>Vol</small> {brief(candle.volume)}
        </span>
      )}
      {history.hasGaps.value && <small>Some candles lack trades that we missed</small>}
    </p>
  );
}
