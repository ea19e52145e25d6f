/** The API's replies, as far as the terminal reads them. */

export type Side = "BUY" | "SELL";
export type Product = "CNC" | "MIS" | "NRML" | "MTF";
export type OrderType = "MARKET" | "LIMIT" | "SL" | "SL-M";
export type Variety = "regular" | "amo" | "co" | "iceberg" | "auction";
export type Validity = "DAY" | "IOC" | "TTL";

export interface Me {
  user_id: string;
  user_name: string;
  email: string;
  has_ddpi: boolean;
  csrf_token: string;
  recovery_codes_left: number;
}

export interface Broker {
  name: string;
  logo_url: string | null;
  sebi_registration: string;
}

export interface Named {
  exchange: string;
  tradingsymbol: string;
}

export interface Listing extends Named {
  instrument_token: number;
}

export interface Instrument extends Listing {
  name: string;
  instrument_type: string;
  expiry: string | null;
  strike: number;
  tick_size: number;
  lot_size: number;
}

/** What places an order, and what a basket keeps. */
export interface OrderTerms extends Named {
  variety: Variety;
  transaction_type: Side;
  product: Product;
  order_type: OrderType;
  quantity: number;
  price?: number;
  trigger_price?: number;
  validity?: Validity;
  validity_ttl?: number;
  disclosed_quantity?: number;
  market_protection?: number;
  iceberg_legs?: number;
  iceberg_quantity?: number;
  auction_number?: string;
  autoslice?: boolean;
  reduce_only?: boolean;
  replace_exits?: boolean;
  tag?: string | null;
}

export interface Order extends Listing, OrderTerms {
  order_id: string;
  exchange_order_id: string | null;
  parent_order_id: string | null;
  guid: string | null;
  sequence: number;
  status: string;
  status_code: string | null;
  status_message: string | null;
  order_timestamp: string;
  price: number;
  trigger_price: number;
  average_price: number;
  filled_quantity: number;
  tags?: string[];
  meta: { iceberg?: { leg: number; legs: number; total_quantity: number } };
}

export interface Placed {
  order_id: string;
  children?: { order_id?: string; error?: { message: string } }[];
}

export interface Trade extends Listing {
  trade_id: string;
  order_id: string;
  product: Product;
  transaction_type: Side;
  quantity: number;
  average_price: number;
  fill_timestamp: string;
}

export interface Position extends Listing {
  product: Product;
  quantity: number;
  overnight_quantity: number;
  multiplier: number;
  average_price: number;
  last_price: number;
  realised: number;
  buy_value: number;
  sell_value: number;
  buy_m2m: number;
  sell_m2m: number;
}

export interface Holding extends Listing {
  quantity: number;
  t1_quantity: number;
  collateral_quantity: number;
  average_price: number;
  last_price: number;
  close_price: number;
  mtf: { quantity: number; average_price: number };
}

export interface Funds {
  net: number;
  available: Record<"cash" | "collateral", number>;
  utilised: Record<
    | "debits"
    | "span"
    | "exposure"
    | "option_premium"
    | "delivery"
    | "holding_sales"
    | "m2m_realised"
    | "m2m_unrealised"
    | "payout"
    | "stock_collateral"
    | "charges",
    number
  >;
}

export interface Risk {
  kill_switch: boolean;
  withdrawable: number;
  peak_margin: number;
  delivery_margin: number;
  close_only: { code: string; message: string } | null;
}

/** What the RMS will block, with the charges, and what it sets that against. */
export interface Needs {
  required: number;
  available: number;
}

export interface Margin {
  total: number;
  leverage: number;
  charges: Record<
    "total" | "brokerage" | "transaction_tax" | "exchange_turnover_charge" | "sebi_turnover_charge" | "stamp_duty",
    number
  > & { transaction_tax_type: string; gst: { total: number } };
}

export interface MarketStatus {
  market_time: string;
  trading_date: string;
  degradation: "NORMAL" | "CACHED_CHARTS" | "SLOW_DEPTH" | "SLOW_FLUSH" | "NO_REPORTS";
  venues: Record<string, { phase: string; reachable: boolean }>;
}

export interface Watchlist {
  id: number;
  name: string;
  items: Instrument[];
}

export interface Basket {
  id: number;
  name: string;
  items: OrderTerms[];
}

export interface Notification {
  id: number;
  category: string;
  title: string;
  body: string;
  created_at: string;
  read: boolean;
}

export interface Enrolment {
  secret: string;
  qr: string;
}
