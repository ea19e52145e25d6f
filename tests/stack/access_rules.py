"""Who may use each route outside the console, whose pages state their own roles. A route that is not here fails."""

RULES = {
    # Anyone. It tells nothing of any account.
    "public": """
        GET /broker, GET /broker/logo, GET /openapi.json, GET /docs, GET /health/live, GET /health/ready,
        GET /^(?:app)?$, GET /^app/, GET /demo/clients, GET /demo/logged-in,
        GET /instruments, GET /instruments/{exchange}, GET /instruments.json,
        GET /connect/portfolio/authorise/holdings/{api_key}/{request_id}/finish
    """,
    # Only one who brings the route's own secret or form. A login counts for nothing.
    "own proof": """
        GET POST /connect/login, POST DELETE /session/token, POST /session/refresh_token, POST /auth/login,
        POST /auth/password/reset, POST /auth/password/reset/check, POST /auth/password/reset/confirm,
        GET POST /connect/portfolio/authorise/holdings/{api_key}/{request_id},
        POST /funds/webhook, POST /demo/catch-up, POST /demo/reset, POST /demo/sign-in, GET POST /demo/staff,
        POST /api/login, POST /api/twofa, GET /connect/finish
    """,
    # A client's cookie, and no API key.
    "terminal": """
        GET /auth/me, POST /auth/logout, GET DELETE /auth/logins, DELETE /auth/logins/{id}, POST /auth/totp,
        POST /auth/totp/confirm, POST /auth/recovery-codes, POST /auth/password, GET POST /apps,
        PUT DELETE /apps/{api_key}, POST /apps/{api_key}/secret, GET /demo/market, POST /demo/market/{name}
    """,
    # Any login of a client, a read-only key too.
    "calculator": "POST /margins/orders, POST /margins/basket, POST /charges/orders",
    # Any login of a client, for its own things. A read-only key can only GET.
    "client": """
        GET /user/profile, GET /user/profile/full, GET /user/risk, GET /user/margins, GET /user/margins/{segment},
        POST DELETE /user/kill-switch, GET POST DELETE /user/mtf-consent,
        GET /instruments/search, GET /instruments/lookup,
        GET /instruments/historical/{instrument}/{interval}, GET /instruments/trigger_range/{side},
        GET /option-chain, GET /option-chain/{exchange}/{name}, GET /quote, GET /quote/ohlc, GET /quote/ltp,
        GET /market/status, GET /market/feed,
        GET POST PUT /watchlists, GET PUT DELETE /watchlists/{watchlist_id},
        POST DELETE /watchlists/{watchlist_id}/items,
        GET /orders, GET /orders/updates, POST /orders/cancel-all, POST /orders/{variety},
        PUT DELETE /orders/{variety}/{order_id}, GET /orders/{order_id}, GET /orders/{order_id}/trades, GET /trades,
        GET /history/orders, GET /history/orders/{order_id}, GET /history/trades,
        GET PUT /portfolio/positions, POST /portfolio/positions/exit-all, POST DELETE /portfolio/pledges,
        GET /portfolio/holdings, GET /portfolio/holdings/compact, GET /portfolio/holdings/summary,
        GET /portfolio/holdings/auctions, POST /portfolio/holdings/authorise,
        GET /funds/bank-accounts, GET /funds/statement, POST /funds/withdraw, GET /funds/withdrawals,
        DELETE /funds/withdrawals/{reference}, GET PUT /funds/settlement, POST /demo/bank/pay-in,
        GET POST /gtt/triggers, GET PUT DELETE /gtt/triggers/{trigger_id},
        GET POST DELETE /alerts, GET PUT /alerts/{uuid}, GET /alerts/{uuid}/history,
        GET /notifications, POST /notifications/read, GET PUT /notifications/preferences,
        GET POST /baskets, GET PUT DELETE /baskets/{basket_id}, POST /baskets/{basket_id}/orders,
        GET /contract-notes, GET /^contract-notes/, GET /^reports/
    """,
}
# A path for each route that is a regular expression, by how it begins.
EXAMPLES = {
    "/^(?:app)?$": "/",
    "/^app/": "/app/orders",
    "/^contract-notes/": "/contract-notes/1.pdf",
    "/^reports/": "/reports/tradebook.csv",
}
