web: python -m daphne --bind ${KITE_HOST:-127.0.0.1} --port ${KITE_WEB_PORT:-8000} --verbosity 0 kite.asgi:application
api: python -m kite serve --host ${KITE_HOST:-127.0.0.1} --port ${KITE_API_PORT:-8001}
ticker: python -m kite serve --host ${KITE_HOST:-127.0.0.1} --port ${KITE_TICKER_PORT:-8002}
rms: python -m kite rms
gateway: python -m kite gateway
feed: python -m kite feed
triggers: python -m kite triggers
watch: python -m kite watch
worker: python -m celery --quiet -A kite.celery worker --pool threads --concurrency 8 --without-gossip --without-mingle --without-heartbeat
beat: python -m celery --quiet -A kite.celery beat --schedule ${KITE_RUN_DIR:-/run/kite}/beat
