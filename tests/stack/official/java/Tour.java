// A tour with the unmodified javakiteconnect: java Tour.java SETTINGS_JSON. It ends by printing what the client
// understood. For what a trading program cannot do itself, it prints a line of JSON and reads the test's answer.
import com.google.gson.*;
import com.zerodhatech.kiteconnect.KiteConnect;
import com.zerodhatech.kiteconnect.Routes;
import com.zerodhatech.kiteconnect.kitehttp.exceptions.KiteException;
import com.zerodhatech.models.*;
import com.zerodhatech.ticker.KiteTicker;
import java.time.Duration;
import java.util.*;
import java.util.concurrent.*;
import java.util.function.Predicate;
import org.json.JSONObject;

public class Tour {
    static final long INFY = 408065;
    static final Gson GSON = new GsonBuilder().setDateFormat("yyyy-MM-dd'T'HH:mm:ssXXX").create();
    static final Scanner ANSWERS = new Scanner(System.in);
    static final BlockingQueue<Tick> TICKS = new LinkedBlockingQueue<>();
    static final BlockingQueue<Order> UPDATES = new LinkedBlockingQueue<>();

    public static void main(String[] arguments) {
        // The ticker's threads would outlive a failure.
        try {
            ask("finish", tour(new JSONObject(arguments[0])));
            System.exit(0);
        } catch (Throwable failure) {
            failure.printStackTrace();
            System.exit(1);
        }
    }

    static JsonElement ask(Object... request) {
        System.out.println(GSON.toJson(request));
        return JsonParser.parseString(ANSWERS.nextLine());
    }

    static <T> T await(BlockingQueue<T> events, Predicate<T> wanted) throws InterruptedException {
        while (true) {
            T event = Objects.requireNonNull(events.poll(30, TimeUnit.SECONDS), "the ticker did not send what was awaited");
            if (wanted.test(event)) return event;
        }
    }

    static Order heard(String id, String status, double price) throws InterruptedException {
        return await(UPDATES, o -> o.orderId.equals(id) && o.status.equals(status) && Double.parseDouble(o.price) == price);
    }

    static Map<String, Object> tour(JSONObject given) throws Exception, KiteException {
        for (var url : Map.of(
                "_rootUrl", given.getString("api"),
                "_loginUrl", given.getString("web") + "/connect/login",
                "_wsuri", given.getString("ticker") + "/?access_token=:access_token&api_key=:api_key").entrySet()) {
            var field = Routes.class.getDeclaredField(url.getKey());
            field.setAccessible(true);
            field.set(null, url.getValue());
        }
        var report = new HashMap<String, Object>();

        var kite = new KiteConnect(given.getString("api_key"));
        var session = kite.generateSession(ask("log_in", kite.getLoginURL()).getAsString(), given.getString("api_secret"));
        kite.setAccessToken(session.accessToken);
        report.put("profile", kite.getProfile());
        report.put("margins", kite.getMargins().get("equity"));
        report.put("holdings", kite.getHoldings());
        for (var row : kite.getInstruments()) {
            if (row.instrument_token == INFY) {
                report.put("instrument", List.of(row.exchange, row.tradingsymbol, row.tick_size, row.lot_size));
            }
        }

        var ticker = new KiteTicker(session.accessToken, given.getString("api_key"));
        ticker.setOnTickerArrivalListener(TICKS::addAll);
        ticker.setOnOrderUpdateListener(UPDATES::add);
        ticker.setOnConnectedListener(() -> {
            var tokens = new ArrayList<>(List.of(INFY));
            ticker.subscribe(tokens);
            ticker.setMode(tokens, KiteTicker.modeFull);
        });
        ticker.connect();
        await(TICKS, t -> t.getMode().equals("full"));

        var order = new OrderParams();
        order.exchange = "NSE";
        order.tradingsymbol = "INFY";
        order.transactionType = "BUY";
        order.product = "MIS";
        order.orderType = "LIMIT";
        order.quantity = 10;
        order.price = 1490.0;
        var filled = kite.placeOrder(order, "regular").orderId;
        heard(filled, "OPEN", 1490);
        var cancelled = kite.placeOrder(order, "regular").orderId;
        heard(cancelled, "OPEN", 1490);
        order.price = 1496.2;
        kite.modifyOrder(filled, order, "regular");
        heard(filled, "OPEN", 1496.2);
        ask("fill", filled);
        report.put("update", heard(filled, "COMPLETE", 1496.2));
        var tick = await(TICKS, t -> t.getVolumeTradedToday() == 10 && t.getTotalBuyQuantity() == 10);
        report.put("tick", Map.of("mode", tick.getMode(), "last_price", tick.getLastTradedPrice(),
                "last_trade_time", tick.getLastTradedTime(), "depth", tick.getMarketDepth()));
        var quote = kite.getQuote(new String[] {"NSE:INFY", "NSE:NIFTY 50"}).get("NSE:INFY");
        report.put("quote", quote);
        kite.cancelOrder(cancelled, "regular");
        heard(cancelled, "CANCELLED", 1490);
        report.put("orders", kite.getOrders());
        report.put("history", kite.getOrderHistory(filled));
        report.put("trades", kite.getTrades());
        report.put("positions", kite.getPositions().get("net"));

        var gtt = new GTTParams();
        var leg = gtt.new GTTOrderParams();
        var delivery = new MarginCalculationParams();
        gtt.exchange = delivery.exchange = "NSE";
        gtt.tradingsymbol = delivery.tradingSymbol = "INFY";
        leg.transactionType = delivery.transactionType = "BUY";
        leg.product = delivery.product = "CNC";
        leg.orderType = delivery.orderType = "LIMIT";
        leg.quantity = delivery.quantity = 10;
        leg.price = delivery.price = 1400;
        delivery.variety = "regular";
        gtt.triggerType = "single";
        gtt.lastPrice = quote.lastPrice;
        gtt.triggerPrices = List.of(1450.0);
        gtt.orders = List.of(leg);
        var gttId = kite.placeGTT(gtt).id;
        report.put("gtt", kite.getGTT(gttId));
        kite.cancelGTT(gttId);
        report.put("order_margins", kite.getMarginCalculation(List.of(delivery)));

        ask("await_candle");
        var from = Date.from(quote.timestamp.toInstant().minus(Duration.ofDays(10)));
        var candles = kite.getHistoricalData(from, quote.timestamp, "" + INFY, "day", false, false).dataArrayList;
        var today = candles.get(candles.size() - 1);
        report.put("candle", List.of(today.timeStamp, today.close, today.volume));

        order.quantity = -1;
        try {
            kite.placeOrder(order, "regular");
        } catch (KiteException refusal) {
            report.put("error", List.of(refusal.getClass().getSimpleName(), refusal.code));
        }
        return report;
    }
}
