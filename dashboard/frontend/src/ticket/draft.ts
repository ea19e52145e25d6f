/** An order as it is being typed: what may be chosen, what is wrong with it, and what it becomes. */

import { digitsOf } from "../api/packets";
import type { Instrument, Named, OrderTerms, OrderType, Product, Side, Validity, Variety } from "../api/types";
import * as check from "../lib/checks";
import { count, decimal } from "../lib/format";
import { readNumber } from "../lib/numbers";

export interface Draft {
  side: Side;
  variety: Variety;
  product: Product;
  type: OrderType;
  validity: Validity;
  quantity: string;
  price: string;
  trigger: string;
  legs: string;
  minutes: string;
  disclosed: string;
  protection: string;
  tag: string;
  autoslice: boolean;
  reduceOnly: boolean;
  replaceExits: boolean;
  auctionNumber?: string;
}

/** What is known of the market. 0 is unknown. */
export interface Prices {
  last: number;
  lowest: number;
  highest: number;
}

export const VARIETIES: Record<Variety, string> = {
  regular: "Regular",
  co: "Cover",
  iceberg: "Iceberg",
  amo: "After market",
  auction: "Auction",
};
export const PRODUCTS: Record<Product, string> = { CNC: "Delivery", MIS: "Intraday", NRML: "Overnight", MTF: "MTF" };
export const TYPES: Record<OrderType, string> = {
  MARKET: "Market",
  LIMIT: "Limit",
  SL: "Stop limit",
  "SL-M": "Stop market",
};

const MOST_LEGS = 50;
const MOST_MINUTES = 1440;

export const isShare = ({ exchange }: Named) => exchange === "NSE" || exchange === "BSE";
export const productsOf = (named: Named): [Product, ...Product[]] =>
  isShare(named) ? ["CNC", "MIS", "MTF"] : ["NRML", "MIS"];

export function choices({ variety }: Draft, named: Named) {
  const only = <T>(limits: Partial<Record<Variety, [T, ...T[]]>>, all: [T, ...T[]]) => limits[variety] ?? all;
  return {
    products: only<Product>({ co: ["MIS"], auction: ["CNC"] }, productsOf(named)),
    types: only<OrderType>({ co: ["MARKET", "LIMIT"], auction: ["LIMIT"] }, ["MARKET", "LIMIT", "SL", "SL-M"]),
    validities: only<Validity>({ regular: ["DAY", "IOC", "TTL"], iceberg: ["DAY", "TTL"] }, ["DAY"]),
  };
}

/** The draft, with anything that its variety forbids replaced by something that it allows. */
export function allowed(draft: Draft, named: Named): Draft {
  const { products, types, validities } = choices(draft, named);
  return {
    ...draft,
    product: products.includes(draft.product) ? draft.product : products[0],
    type: types.includes(draft.type) ? draft.type : "LIMIT",
    validity: validities.includes(draft.validity) ? draft.validity : "DAY",
  };
}

/** Which of the optional fields count. */
export const uses = ({ type, variety, validity }: Draft, named: Named) => ({
  price: type === "LIMIT" || type === "SL",
  trigger: type === "SL" || type === "SL-M" || variety === "co",
  protection: type === "MARKET" || type === "SL-M",
  legs: variety === "iceberg",
  minutes: validity === "TTL",
  disclosed: isShare(named) && (variety === "regular" || variety === "amo"),
  autoslice: variety === "regular" || variety === "amo",
  replaceExits: variety === "regular" && (type === "MARKET" || type === "LIMIT"),
});

export function draftOf(instrument: Instrument, terms: Partial<OrderTerms>): Draft {
  const price = (value?: number) => (value ? value.toFixed(digitsOf(instrument.instrument_token)) : "");
  return allowed(
    {
      side: terms.transaction_type ?? "BUY",
      variety: terms.variety ?? "regular",
      product: terms.product ?? productsOf(instrument)[0],
      type: terms.order_type ?? "LIMIT",
      validity: terms.validity ?? "DAY",
      quantity: String(terms.quantity ?? instrument.lot_size),
      price: price(terms.price),
      trigger: price(terms.trigger_price),
      legs: String(terms.iceberg_legs ?? 2),
      minutes: String(terms.validity_ttl || 5),
      disclosed: String(terms.disclosed_quantity || ""),
      protection: terms.market_protection && terms.market_protection > 0 ? String(terms.market_protection) : "",
      tag: terms.tag ?? "",
      autoslice: terms.autoslice ?? false,
      reduceOnly: terms.reduce_only ?? false,
      replaceExits: terms.replace_exits ?? false,
      auctionNumber: terms.auction_number,
    },
    instrument,
  );
}

/** The fewest whole lots with which `legs` legs hold the quantity. */
export const legQuantity = (draft: Draft, { lot_size }: Instrument) =>
  Math.ceil(readNumber(draft.quantity) / lot_size / readNumber(draft.legs)) * lot_size;

export function problems(
  draft: Draft,
  instrument: Instrument,
  prices: Prices,
): Partial<Record<keyof Draft, check.Problem>> {
  const used = uses(draft, instrument);
  const text = (price: number) => decimal(price, digitsOf(instrument.instrument_token));
  const [quantity, price, trigger] = [readNumber(draft.quantity), readNumber(draft.price), readNumber(draft.trigger)];
  const direction = draft.side === "BUY" ? 1 : -1;
  const [beyond, short] = direction > 0 ? ["above", "below"] : ["below", "above"];

  function priceProblem(typed: string) {
    const value = readNumber(typed);
    const isOutside = draft.variety !== "amo" && prices.highest && (value < prices.lowest || value > prices.highest);
    const band = isOutside ? `Today’s band is ${text(prices.lowest)} to ${text(prices.highest)}.` : undefined;
    return check.price(typed, instrument.tick_size) ?? band;
  }

  function triggerProblem() {
    if (draft.variety === "co") {
      const entry = used.price ? price : prices.last;
      return entry && (entry - trigger) * direction <= 0 ? `Put the stop-loss ${short} ${text(entry)}.` : undefined;
    }
    if (prices.last && (trigger - prices.last) * direction <= 0)
      return `Put it ${beyond} the last price, ${text(prices.last)}.`;
    return used.price && (price - trigger) * direction < 0 ? `It cannot be ${beyond} the limit price.` : undefined;
  }

  function legsProblem() {
    const isSpread = legQuantity(draft, instrument) * (readNumber(draft.legs) - 1) < quantity;
    return isSpread || !(quantity > 0) ? undefined : `${count(quantity)} does not make ${draft.legs} legs.`;
  }

  const protection = readNumber(draft.protection);
  return {
    quantity: check.quantity(draft.quantity, instrument.lot_size),
    price: used.price ? priceProblem(draft.price) : undefined,
    trigger: used.trigger ? (priceProblem(draft.trigger) ?? triggerProblem()) : undefined,
    legs: used.legs ? (check.wholeNumber(draft.legs, 2, MOST_LEGS) ?? legsProblem()) : undefined,
    minutes: used.minutes ? check.wholeNumber(draft.minutes, 1, MOST_MINUTES) : undefined,
    disclosed:
      used.disclosed && draft.disclosed && quantity > 0
        ? check.wholeNumber(draft.disclosed, Math.ceil(quantity / 10), quantity)
        : undefined,
    protection:
      used.protection && draft.protection && !(protection > 0 && protection <= 100)
        ? "Enter a percentage above 0, up to 100."
        : undefined,
    tag: /^\P{C}{0,20}$/u.test(draft.tag) ? undefined : "Use up to 20 printable characters.",
  };
}

export function termsOf(draft: Draft, instrument: Instrument): OrderTerms {
  const used = uses(draft, instrument);
  const number = (name: Exclude<keyof typeof used, "autoslice" | "replaceExits">) =>
    used[name] && draft[name] ? readNumber(draft[name]) : undefined;
  return {
    exchange: instrument.exchange,
    tradingsymbol: instrument.tradingsymbol,
    variety: draft.variety,
    transaction_type: draft.side,
    product: draft.product,
    order_type: draft.type,
    validity: draft.validity,
    quantity: readNumber(draft.quantity),
    price: number("price"),
    trigger_price: number("trigger"),
    validity_ttl: number("minutes"),
    disclosed_quantity: number("disclosed"),
    market_protection: used.protection ? (number("protection") ?? -1) : undefined,
    iceberg_legs: number("legs"),
    iceberg_quantity: used.legs ? legQuantity(draft, instrument) : undefined,
    auction_number: draft.variety === "auction" ? draft.auctionNumber : undefined,
    autoslice: (used.autoslice && draft.autoslice) || undefined,
    reduce_only: draft.reduceOnly || undefined,
    replace_exits: (used.replaceExits && draft.reduceOnly && draft.replaceExits) || undefined,
    tag: draft.tag.trim() || undefined,
  };
}
