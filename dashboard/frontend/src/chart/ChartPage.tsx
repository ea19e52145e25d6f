import { useEffect } from "preact/hooks";
import { isIndex } from "../api/packets";
import { useLoad } from "../api/resource";
import type { Instrument } from "../api/types";
import { go, path, query } from "../lib/router";
import { stored } from "../lib/stored";
import { OrderTable } from "../orders/OrderTable";
import { PositionTable } from "../portfolio/PositionTable";
import { positions } from "../state/account";
import { describe, instrumentNamed, nameOf, selected } from "../state/instruments";
import { status, tradingDate } from "../state/market";
import { openOrders } from "../state/orders";
import { trade } from "../ticket/open";
import { Button } from "../ui/Button";
import { Choice } from "../ui/Fields";
import { DayChange, LastPrice, Scrip } from "../ui/Figures";
import { Card, useTitle } from "../ui/Page";
import { Loaded, Loading, Notice } from "../ui/States";
import { Chart } from "./Chart";
import { INTERVALS, type Interval } from "./candles";
import { INDICATORS } from "./indicators";

const ORDERS_SHOWN = 4;

const interval = stored<Interval>("interval", "5minute");
const indicators = stored<string[]>("indicators", ["SMA 20"]);

export function ChartPage() {
  const chosen = selected.peek();
  const name = query.value.get("i") ?? (chosen ? nameOf(chosen) : "NSE:NIFTY 50");
  const instrument = useLoad(() => instrumentNamed(name), name);
  const shown = instrument.data.value;
  useTitle(`${name} chart`);

  // The chart and the selection are one: B and S trade what is drawn, and choosing another instrument draws that.
  useEffect(() => {
    if (!shown) return;
    selected.value = shown;
    return selected.subscribe(
      (next) =>
        next && path.peek() === "chart" && go(`chart?${new URLSearchParams({ i: nameOf(next) })}`, "replaceState"),
    );
  }, [shown]);

  return (
    <div class="page charting">
      <Loaded from={instrument}>{(loaded) => <Workspace instrument={loaded} />}</Loaded>
    </div>
  );
}

function Workspace({ instrument }: { instrument: Instrument }) {
  const token = instrument.instrument_token;
  const today = tradingDate.value;
  return (
    <>
      <header>
        <div class="headline">
          <h1>
            <Scrip of={instrument} />
          </h1>
          <LastPrice of={instrument} />
          <DayChange token={token} />
          <small class="muted">{describe(instrument)}</small>
        </div>
        {!isIndex(token) && (
          <div class="toolbar">
            <Button look="buy" onClick={() => trade(instrument, "BUY")}>
              Buy
            </Button>
            <Button look="sell" onClick={() => trade(instrument, "SELL")}>
              Sell
            </Button>
          </div>
        )}
      </header>
      <section class="card">
        <Controls />
        {today ? <Chart token={token} interval={interval.value} today={today} indicators={indicators} /> : <Waiting />}
        <small class="credit">
          <a href="https://www.tradingview.com/" target="_blank" rel="noreferrer">
            TradingView Lightweight Charts™, © TradingView, Inc.
          </a>
        </small>
      </section>
      <Involvement token={token} />
    </>
  );
}

const Waiting = () => (status.error.value ? <Notice tone="bad">{status.error.value}</Notice> : <Loading />);

function Controls() {
  const toggle = (name: string) => {
    const on = indicators.value;
    indicators.value = on.includes(name) ? on.filter((each) => each !== name) : [...on, name];
  };
  return (
    <header>
      <Choice
        label="Interval"
        options={Object.entries(INTERVALS).map(([name, { label }]) => [name as Interval, label] as const)}
        value={interval.value}
        onChange={(chosen) => {
          interval.value = chosen;
        }}
      />
      <div class="chips">
        {Object.entries(INDICATORS).map(([name, { colour }]) => (
          <button
            key={name}
            type="button"
            data-repeats
            aria-pressed={indicators.value.includes(name)}
            style={{ "--swatch": `var(${colour})` }}
            onClick={() => toggle(name)}
          >
            {name}
          </button>
        ))}
      </div>
    </header>
  );
}

function Involvement({ token }: { token: number }) {
  const held = positions.data.value?.filter((each) => each.instrument_token === token && each.quantity) ?? [];
  const open = openOrders.value.filter((each) => each.instrument_token === token);
  if (!held.length && !open.length) return null;
  return (
    <Card>
      {held.length > 0 && <PositionTable rows={held} />}
      <OrderTable label="Latest open orders" rows={open.slice(0, ORDERS_SHOWN)} />
    </Card>
  );
}
