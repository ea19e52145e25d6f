import { X } from "lucide-preact";
import { isIndex, type Level, type Quote } from "../api/packets";
import type { Listing, Side } from "../api/types";
import { brief, count, NOTHING } from "../lib/format";
import { useQuote } from "../state/quotes";
import { openTicket } from "../ticket/open";
import { Button } from "../ui/Button";
import { Facts, priceText, Scrip } from "../ui/Figures";
import { showsDepth } from "./lists";

const NO_LEVELS: Level[] = Array(5).fill({ price: 0, quantity: 0, orders: 0 });

export function Depth({ listing }: { listing: Listing }) {
  const token = listing.instrument_token;
  const quote = useQuote(token, "full");
  const price = (value?: number) => priceText(value, token);
  const hide = () => {
    showsDepth.value = false;
  };
  return (
    <section class="depth" aria-label="Market depth">
      <header>
        <Scrip of={listing} />
        <Button small icon={X} label="Hide the depth" onClick={hide} />
      </header>
      {!isIndex(token) && (
        <div class="sides live">
          <Levels listing={listing} side="BUY" quote={quote} />
          <Levels listing={listing} side="SELL" quote={quote} />
        </div>
      )}
      <Facts
        of={[
          ["Open", price(quote?.open)],
          ["Prev. close", price(quote?.close)],
          ["High", price(quote?.high)],
          ["Low", price(quote?.low)],
          !isIndex(token) && ["Volume", brief(quote?.volume ?? 0)],
          !isIndex(token) &&
            (quote?.openInterest ? ["Open interest", brief(quote.openInterest)] : ["Average", price(quote?.average)]),
        ]}
      />
    </section>
  );
}

function Levels({ listing, side, quote }: { listing: Listing; side: Side; quote?: Quote }) {
  const { bids = NO_LEVELS, asks = NO_LEVELS } = quote ?? {};
  const [levels, all] = side === "BUY" ? [bids, quote?.buyQuantity] : [asks, quote?.sellQuantity];
  const deepest = Math.max(1, ...[...bids, ...asks].map((level) => level.quantity));
  return (
    <table class={side.toLowerCase()}>
      <thead>
        <tr>
          <th scope="col">{side === "BUY" ? "Bid" : "Offer"}</th>
          <th scope="col">Orders</th>
          <th scope="col">Qty</th>
        </tr>
      </thead>
      <tbody>
        {levels.map(({ price, orders, quantity }, level) => (
          <tr key={level} style={{ backgroundSize: `${(100 * quantity) / deepest}% 100%` }}>
            <td>
              {price ? (
                <button
                  type="button"
                  title={`${side === "BUY" ? "Buy" : "Sell"} at this price`}
                  onClick={() => openTicket(listing, { transaction_type: side, price })}
                >
                  {priceText(price, listing.instrument_token)}
                </button>
              ) : (
                NOTHING
              )}
            </td>
            <td>{orders ? count(orders) : NOTHING}</td>
            <td>{quantity ? brief(quantity) : NOTHING}</td>
          </tr>
        ))}
      </tbody>
      <tfoot>
        <tr>
          <th scope="row">Total</th>
          <td colSpan={2}>{count(all ?? 0)}</td>
        </tr>
      </tfoot>
    </table>
  );
}
