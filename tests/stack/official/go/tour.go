// A tour with the unmodified gokiteconnect: tour SETTINGS_JSON. It ends by printing what the client understood.
// For what a trading program cannot do itself, it prints a line of JSON and reads the test's answer.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/url"
	"os"
	"time"

	kiteconnect "github.com/zerodha/gokiteconnect/v4"
	"github.com/zerodha/gokiteconnect/v4/models"
	kiteticker "github.com/zerodha/gokiteconnect/v4/ticker"
)

const infy = 408065

var answers = json.NewDecoder(os.Stdin)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func ask(request ...any) (answer any) {
	check(json.NewEncoder(os.Stdout).Encode(request))
	check(answers.Decode(&answer))
	return answer
}

func await[T any](events chan T, wanted func(T) bool) T {
	for deadline := time.After(30 * time.Second); ; {
		select {
		case event := <-events:
			if wanted(event) {
				return event
			}
		case <-deadline:
			panic("the ticker did not send what was awaited")
		}
	}
}

func main() {
	var given map[string]any
	check(json.Unmarshal([]byte(os.Args[1]), &given))
	setting := func(name string) string { return given[name].(string) }
	report := map[string]any{}

	kite := kiteconnect.New(setting("api_key"))
	kite.SetBaseURI(setting("api"))
	// GetLoginURL has a fixed host.
	link := fmt.Sprintf("%s/connect/login?v=3&api_key=%s", setting("web"), setting("api_key"))
	session := must(kite.GenerateSession(ask("log_in", link).(string), setting("api_secret")))
	kite.SetAccessToken(session.AccessToken)
	report["profile"] = must(kite.GetUserProfile())
	report["margins"] = must(kite.GetUserMargins()).Equity
	report["holdings"] = must(kite.GetHoldings())
	for _, row := range must(kite.GetInstruments()) {
		if row.InstrumentToken == infy {
			report["instrument"] = []any{row.Exchange, row.Tradingsymbol, row.TickSize, row.LotSize}
		}
	}

	ticks, updates := make(chan models.Tick, 1000), make(chan kiteconnect.Order, 1000)
	ticker := kiteticker.New(setting("api_key"), session.AccessToken)
	ticker.SetRootURL(url.URL{Scheme: "ws", Host: must(url.Parse(setting("ticker"))).Host})
	ticker.OnError(func(err error) { log.Fatal(err) })
	ticker.OnTick(func(tick models.Tick) { ticks <- tick })
	ticker.OnOrderUpdate(func(order kiteconnect.Order) { updates <- order })
	ticker.OnConnect(func() {
		check(ticker.Subscribe([]uint32{infy}))
		check(ticker.SetMode(kiteticker.ModeFull, []uint32{infy}))
	})
	go ticker.Serve()
	await(ticks, func(tick models.Tick) bool { return tick.Mode == "full" })
	heard := func(id, status string, price float64) kiteconnect.Order {
		return await(updates, func(o kiteconnect.Order) bool { return o.OrderID == id && o.Status == status && o.Price == price })
	}

	order := kiteconnect.OrderParams{
		Exchange: "NSE", Tradingsymbol: "INFY", TransactionType: "BUY", Product: "MIS", OrderType: "LIMIT",
		Quantity: 10, Price: 1490,
	}
	filled := must(kite.PlaceOrder("regular", order)).OrderID
	heard(filled, "OPEN", 1490)
	cancelled := must(kite.PlaceOrder("regular", order)).OrderID
	heard(cancelled, "OPEN", 1490)
	must(kite.ModifyOrder("regular", filled, kiteconnect.OrderParams{Price: 1496.2}))
	heard(filled, "OPEN", 1496.2)
	ask("fill", filled)
	report["update"] = heard(filled, "COMPLETE", 1496.2)
	tick := await(ticks, func(tick models.Tick) bool { return tick.VolumeTraded == 10 && tick.TotalBuyQuantity == 10 })
	report["tick"] = map[string]any{"mode": tick.Mode, "last_price": tick.LastPrice, "last_trade_time": tick.LastTradeTime, "depth": tick.Depth}
	quote := must(kite.GetQuote("NSE:INFY", "NSE:NIFTY 50"))["NSE:INFY"]
	report["quote"] = quote
	must(kite.CancelOrder("regular", cancelled, nil))
	heard(cancelled, "CANCELLED", 1490)
	report["orders"] = must(kite.GetOrders())
	report["history"] = must(kite.GetOrderHistory(filled))
	report["trades"] = must(kite.GetTrades())
	report["positions"] = must(kite.GetPositions()).Net

	leg := kiteconnect.TriggerParams{TriggerValue: 1450, LimitPrice: 1400, Quantity: 10}
	gtt := must(kite.PlaceGTT(kiteconnect.GTTParams{
		Exchange: "NSE", Tradingsymbol: "INFY", TransactionType: "BUY", Product: "CNC", LastPrice: quote.LastPrice,
		Trigger: &kiteconnect.GTTSingleLegTrigger{TriggerParams: leg},
	}))
	report["gtt"] = must(kite.GetGTT(gtt.TriggerID))
	must(kite.DeleteGTT(gtt.TriggerID))
	report["order_margins"] = must(kite.GetOrderMargins(kiteconnect.GetMarginParams{OrderParams: []kiteconnect.OrderMarginParam{{
		Exchange: "NSE", Tradingsymbol: "INFY", TransactionType: "BUY", Variety: "regular", Product: "CNC", OrderType: "LIMIT",
		Quantity: 10, Price: 1400,
	}}}))

	ask("await_candle")
	now := quote.Timestamp.Time
	candles := must(kite.GetHistoricalData(infy, "day", now.AddDate(0, 0, -10), now, false, false))
	today := candles[len(candles)-1]
	report["candle"] = []any{today.Date, today.Close, today.Volume}

	order.Quantity = -1
	_, err := kite.PlaceOrder("regular", order)
	refusal := err.(kiteconnect.Error)
	report["error"] = []any{refusal.ErrorType, refusal.Code}
	ask("finish", report)
}
