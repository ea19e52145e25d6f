// The main flows and the ticker of the unmodified kiteconnect package: node trade.js SETTINGS_JSON.
// For what a trading program cannot do itself, it prints a line of JSON and reads the test's answer.
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { KiteConnect, KiteTicker } from "kiteconnect";

const given = JSON.parse(process.argv[2]);
const answers = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const [INFY, NIFTY] = [408065, 256265];
const LISTING = { exchange: "NSE", tradingsymbol: "INFY" };
const ORDER = { ...LISTING, transaction_type: "BUY", quantity: 10, product: "MIS", order_type: "LIMIT", price: 1495 };

async function ask(...request) {
  console.log(JSON.stringify(request));
  return JSON.parse((await answers.next()).value);
}

async function rowWith(read, fields) {
  for (const deadline = Date.now() + 30_000; Date.now() < deadline; await sleep(30)) {
    const found = (await read()).find((row) => Object.entries(fields).every(([name, value]) => row[name] === value));
    if (found) return found;
  }
  assert.fail(`nothing has ${JSON.stringify(fields)}`);
}

const kite = new KiteConnect({ api_key: given.api_key, root: given.api, timeout: 30_000 });
const orderWith = (fields) => rowWith(() => kite.getOrders(), fields);

async function place(variety, terms) {
  const { order_id } = await kite.placeOrder(variety, { ...ORDER, ...terms });
  return (await orderWith({ order_id, status: "OPEN" })).order_id;
}

kite.default_login_uri = `${given.web}/connect/login`;
const session = await kite.generateSession(await ask("log_in", kite.getLoginURL()), given.api_secret);
const { access_token } = await kite.renewAccessToken(session.refresh_token, given.api_secret);
assert.equal((await kite.getProfile()).user_id, given.user_id);
assert.equal((await kite.getMargins("equity")).net, 7_000_000);
assert.equal((await kite.getHoldings())[0].quantity, 100);

const instruments = await kite.getInstruments("NSE");
assert.deepEqual(instruments.filter((row) => !row.tradingsymbol), []);
const listed = instruments.find((row) => row.tradingsymbol === "INFY");
assert.equal(listed.tick_size, 0.1);

const events = [];
const heard = (fields) => rowWith(() => events, fields);
const ticker = new KiteTicker({ api_key: given.api_key, access_token, root: given.ticker, reconnect: false });
ticker.on("connect", () => events.push({ opened: true }));
ticker.on("close", ({ code }) => events.push({ closed: code }));
ticker.on("ticks", (ticks) => events.push(...ticks));
ticker.on("order_update", (order) => events.push(order));
ticker.connect();
await heard({ opened: true });
ticker.subscribe([listed.instrument_token, NIFTY]); // the first is text, as this client leaves it
await heard({ instrument_token: NIFTY, mode: "quote", tradable: false });
ticker.setMode(ticker.modeFull, [INFY]);
ticker.unsubscribe([NIFTY]);

const order_id = await place("regular", { price: 1490, trigger_price: null, tag: null, autoslice: false });
await kite.modifyOrder("regular", order_id, { price: 1496.1 + 0.1, quantity: null });
const bid = await heard({ instrument_token: INFY, mode: "full", total_buy_quantity: 10 });
assert.equal(bid.depth.buy[0].quantity, 10);
await orderWith({ order_id, status: "OPEN", price: 1496.2 });
await ask("fill", order_id);
await heard({ order_id, status: "COMPLETE" });
await heard({ instrument_token: INFY, last_price: 1496.2, volume_traded: 10 });
assert.ok((await kite.getOrderHistory(order_id)).at(-1).exchange_timestamp instanceof Date);
assert.deepEqual(await kite.getOrderTrades(order_id), await kite.getTrades());
const conversion = { transaction_type: "BUY", position_type: "day", old_product: "MIS", new_product: "CNC" };
assert.equal(await kite.convertPosition({ ...LISTING, ...conversion, quantity: 10 }), true);
await rowWith(async () => (await kite.getPositions()).net, { product: "CNC", quantity: 10 });

const entry = await place("co", { trigger_price: 1450 });
await ask("fill", entry);
const leg = await orderWith({ parent_order_id: entry, status: "TRIGGER PENDING" });
await kite.exitOrder("co", leg.order_id, { parent_order_id: null });
await orderWith({ order_id: leg.order_id, status: "OPEN" });
await ask("fill", leg.order_id, null, 1495);
const iceberg = await place("iceberg", { iceberg_legs: 2, iceberg_quantity: 5 });
await kite.cancelOrder("iceberg", iceberg);
await heard({ order_id: iceberg, status: "CANCELLED" });
await assert.rejects(kite.placeOrder("regular", { ...ORDER, quantity: 0 }), { error_type: "InputException" });

const delivery = { ...ORDER, variety: "regular", product: "CNC", price: 1400 };
assert.equal((await kite.orderMargins([delivery]))[0].total, 14_000);
assert.equal((await kite.orderBasketMargins([delivery], false, null)).final.var, 14_000);
assert.equal((await kite.getvirtualContractNote([{ ...delivery, average_price: 1400 }]))[0].charges.transaction_tax, 14);

const quote = (await kite.getQuote(["NSE:INFY", "NSE:NIFTY 50"]))["NSE:INFY"];
assert.equal((await kite.getLTP("NSE:INFY"))["NSE:INFY"].last_price, quote.last_price);
assert.deepEqual((await kite.getOHLC(["NSE:INFY"]))["NSE:INFY"].ohlc, quote.ohlc);
const span = [new Date(quote.timestamp - 10 * 86_400_000), quote.timestamp];
assert.equal((await rowWith(() => kite.getHistoricalData(INFY, "day", ...span), { open: 1496.2 })).date.getUTCHours(), 18);

const gtt = { ...LISTING, trigger_type: kite.GTT_TYPE_SINGLE, last_price: 1495, orders: [delivery] };
const { trigger_id } = await kite.placeGTT({ ...gtt, trigger_values: [1450] });
await kite.modifyGTT(trigger_id, { ...gtt, trigger_values: [1440] });
assert.deepEqual((await kite.getGTT(trigger_id)).condition.trigger_values, [1440]);
await kite.deleteGTT(trigger_id);
assert.equal((await kite.getGTTs())[0].status, "deleted");
assert.deepEqual(await kite.getAuctionInstruments(), []);
assert.equal(kite.validatePostback(await ask("postback"), given.api_secret), true);

kite.setSessionExpiryHook(() => events.push({ expired: true }));
await kite.invalidateAccessToken();
await assert.rejects(kite.getProfile(), { error_type: "TokenException" });
await heard({ expired: true });
await heard({ closed: 4003 });
await ask("finish", { connections: events.filter((event) => event.opened).length });
process.exit();
