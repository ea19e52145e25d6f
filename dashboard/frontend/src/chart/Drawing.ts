/** The one module that speaks to lightweight-charts. */

import {
  CandlestickSeries,
  CrosshairMode,
  createChart,
  createSeriesMarkers,
  HistogramSeries,
  type IPriceLine,
  type ISeriesApi,
  LineSeries,
  LineStyle,
  type UTCTimestamp,
} from "lightweight-charts";
import type { Side } from "../api/types";
import { type Digits, decimal } from "../lib/format";
import type { Candle } from "./candles";
import { INDICATORS } from "./indicators";

export interface Level {
  price: number;
  title: string;
  side: Side;
  isHeld: boolean;
}

export interface Fill {
  time: number;
  side: Side;
}

interface Options {
  digits: Digits;
  showsTime: boolean;
  onPoint: (candle?: Candle) => void;
  onNearStart: () => void;
}

const NEAR_START_CANDLES = 20;

const colour = (name: string) => getComputedStyle(document.documentElement).getPropertyValue(name);
const timed = <T extends { time: number }>(point: T) => ({ ...point, time: point.time as UTCTimestamp });

export class Drawing {
  private readonly chart;
  private readonly prices;
  private readonly volumes;
  private readonly markers;
  private readonly colours = {
    up: colour("--up"),
    down: colour("--down"),
    BUY: colour("--buy"),
    SELL: colour("--sell"),
  };
  private lines: { series: ISeriesApi<"Line">; values: (candles: Candle[]) => number[] }[] = [];
  private levels: IPriceLine[] = [];
  private candles: Candle[] = [];

  constructor(element: HTMLElement, { digits, showsTime, onPoint, onNearStart }: Options) {
    const [rule, textColor] = [colour("--line"), colour("--muted")];
    this.chart = createChart(element, {
      autoSize: true,
      layout: {
        textColor,
        background: { color: colour("--surface") },
        fontFamily: colour("--font"),
        fontSize: 11,
        panes: { separatorColor: rule },
        // Its logo needs an inline style, which the page's policy forbids. The page gives the credit in words.
        attributionLogo: false,
      },
      grid: { vertLines: { visible: false }, horzLines: { color: colour("--sunken") } },
      crosshair: { mode: CrosshairMode.Normal },
      rightPriceScale: { borderColor: rule },
      timeScale: { borderColor: rule, timeVisible: showsTime, rightOffset: 8, barSpacing: 8 },
      localization: { locale: "en-IN", priceFormatter: (price: number) => decimal(price, digits) },
    });
    const { up, down } = this.colours;
    this.volumes = this.chart.addSeries(HistogramSeries, {
      priceScaleId: "",
      lastValueVisible: false,
      priceLineVisible: false,
    });
    this.volumes.priceScale().applyOptions({ scaleMargins: { top: 0.85, bottom: 0 } });
    // A rising candle is hollow, so that colour is not all that tells it from a falling one.
    this.prices = this.chart.addSeries(CandlestickSeries, {
      ...{ upColor: colour("--surface"), borderUpColor: up, wickUpColor: up },
      ...{ downColor: down, borderDownColor: down, wickDownColor: down },
      priceLineColor: textColor,
      priceFormat: { type: "price", precision: digits, minMove: 10 ** -digits },
    });
    this.prices.priceScale().applyOptions({ scaleMargins: { top: 0.08, bottom: 0.18 } });
    this.markers = createSeriesMarkers(this.prices);
    this.chart.subscribeCrosshairMove(({ logical }) =>
      onPoint(logical === undefined ? undefined : this.candles[logical]),
    );
    this.chart
      .timeScale()
      .subscribeVisibleLogicalRangeChange((range) => range && range.from < NEAR_START_CANDLES && onNearStart());
  }

  /** Redraws only the last candle when the others are the very same ones as before. */
  showCandles(candles: Candle[]) {
    const settled = this.candles.length - 1;
    const last = candles.at(-1);
    const isTick =
      settled > 0 &&
      candles.length === settled + 1 &&
      candles[0] === this.candles[0] &&
      candles[settled - 1] === this.candles[settled - 1];
    this.candles = candles;
    if (isTick && last) {
      this.prices.update(timed(last));
      this.volumes.update(this.volumeOf(last));
    } else {
      this.prices.setData(candles.map(timed));
      this.volumes.setData(candles.map((candle) => this.volumeOf(candle)));
    }
    this.drawLines(isTick);
  }

  showIndicators(names: string[]) {
    for (const { series } of this.lines) this.chart.removeSeries(series);
    this.lines = Object.entries(INDICATORS)
      .filter(([name]) => names.includes(name))
      .flatMap(([, indicator]) =>
        indicator.lines.map((values) => {
          const quiet = {
            priceLineVisible: false,
            crosshairMarkerVisible: false,
            lastValueVisible: Boolean(indicator.hasOwnPane),
          };
          const options = { ...quiet, color: colour(indicator.colour), lineWidth: 1 as const };
          return { values, series: this.chart.addSeries(LineSeries, options, indicator.hasOwnPane ? 1 : 0) };
        }),
      );
    this.chart.panes()[0]?.setStretchFactor(4);
    this.drawLines(false);
  }

  showLevels(levels: Level[]) {
    for (const line of this.levels) this.prices.removePriceLine(line);
    this.levels = levels.map(({ price, title, side, isHeld }) =>
      this.prices.createPriceLine({
        price,
        title,
        color: this.colours[side],
        lineWidth: 1,
        lineStyle: isHeld ? LineStyle.Solid : LineStyle.Dashed,
      }),
    );
  }

  showFills(fills: Fill[]) {
    const shapes = {
      BUY: { position: "belowBar", shape: "arrowUp" },
      SELL: { position: "aboveBar", shape: "arrowDown" },
    } as const;
    this.markers.setMarkers(fills.map(({ time, side }) => timed({ time, color: this.colours[side], ...shapes[side] })));
  }

  remove() {
    this.chart.remove();
  }

  private volumeOf({ time, open, close, volume }: Candle) {
    return timed({ time, value: volume, color: `${close >= open ? this.colours.up : this.colours.down}44` });
  }

  private drawLines(onlyLast: boolean) {
    for (const { series, values } of this.lines) {
      const figures = values(this.candles);
      const points = this.candles.map(({ time }, index) =>
        timed(Number.isFinite(figures[index]) ? { time, value: figures[index] } : { time }),
      );
      const last = points.at(-1);
      if (onlyLast && last) series.update(last);
      else series.setData(points);
    }
  }
}
