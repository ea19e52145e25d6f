import { signal } from "@preact/signals";
import { api } from "../api/client";
import type { Quote } from "../api/packets";
import { Resource } from "../api/resource";
import { addDays, IST_OFFSET_S, wallText } from "../lib/time";
import { afterTrade, type Candle, type CandleRow, candleOf, INTERVALS, type Interval, joined } from "./candles";

const RETRY_MS = 3000;
const pause = () => new Promise<undefined>((resume) => setTimeout(resume, RETRY_MS));

/** One instrument's candles: the broker's, with each tick laid over the last until the broker's catch up. */
export class History {
  readonly candles = signal<Candle[]>([]);
  /** Trades were missed in some of what is shown. */
  readonly hasGaps = signal(false);
  readonly latest: Resource<number> = new Resource(() => this.loadLatest());
  private earliestDay: string;
  private isLoadingEarlier = false;
  private previous?: Quote;

  constructor(
    private readonly token: number,
    private readonly interval: Interval,
    private readonly today: string,
  ) {
    this.earliestDay = addDays(today, -INTERVALS[interval].days);
  }

  /** Stops for good at the first span that is empty. */
  async loadEarlier() {
    if (this.isLoadingEarlier || !this.candles.peek().length) return;
    this.isLoadingEarlier = true;
    const from = addDays(this.earliestDay, -INTERVALS[this.interval].days);
    const count = await this.load(`${from} 00:00:00`, addDays(this.earliestDay, -1)).catch(pause);
    if (count !== undefined) this.earliestDay = from;
    this.isLoadingEarlier = count === 0;
  }

  take(quote: Quote | undefined) {
    const previous = this.previous;
    if (!quote?.time || !quote.last) return;
    this.previous = quote;
    if (!previous || (quote.last === previous.last && quote.volume === previous.volume)) return;
    const candles = this.candles.peek();
    const last = candles.at(-1);
    const traded = Math.max(0, (quote.volume ?? 0) - (previous.volume ?? 0));
    const next =
      last && afterTrade(last, INTERVALS[this.interval].seconds, quote.time + IST_OFFSET_S, quote.last, traded);
    if (next) this.candles.value = next.time === last.time ? candles.with(-1, next) : [...candles, next];
    else this.latest.reload();
  }

  private loadLatest() {
    const settled = this.latest.data.peek() === undefined ? undefined : this.candles.peek().at(-3);
    return this.load(settled ? wallText(settled.time) : `${this.earliestDay} 00:00:00`, this.today);
  }

  private async load(from: string, lastDay: string): Promise<number> {
    const path = `/instruments/historical/${this.token}/${this.interval}`;
    const reply = await api.get<{ candles: CandleRow[]; gaps?: unknown[] }>(path, { from, to: `${lastDay} 23:59:59` });
    this.candles.value = joined(this.candles.peek(), reply.candles.map(candleOf));
    if (reply.gaps?.length) this.hasGaps.value = true;
    return reply.candles.length;
  }
}
