"""The routes that are answered in front of Django. `deploy/nginx.conf` sends them to `api`."""

from common.monitoring import health
from funds import withdrawing
from marketdata import api as quotes
from orders.api import routes as orders
from orders.baskets import placing as baskets

HOT_ROUTES = [*orders.ROUTES, *withdrawing.ROUTES, *baskets.ROUTES, *quotes.ROUTES, *health.ROUTES]
