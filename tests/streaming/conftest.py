from tests.marketdata.conftest import (  # noqa: F401 - fixtures
    authorization,
    background,
    instruments,
    login,
    new_login,
    own_redis,
    spare_redis,
)
