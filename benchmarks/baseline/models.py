from django.db import models

from benchmarks.baseline import books  # noqa: F401 - its tables are this app's too


class Account(models.Model):
    token = models.TextField(unique=True)
    cash_paise = models.BigIntegerField()
    blocked_paise = models.BigIntegerField(default=0)

    def __str__(self) -> str:
        return str(self.pk)


class Order(models.Model):
    account = models.ForeignKey(Account, models.PROTECT, db_index=False)
    key = models.TextField()
    exchange = models.TextField()
    tradingsymbol = models.TextField()
    transaction_type = models.TextField()
    order_type = models.TextField()
    product = models.TextField()
    validity = models.TextField()
    quantity = models.IntegerField()
    price = models.DecimalField(max_digits=12, decimal_places=2)
    held_paise = models.BigIntegerField()
    status = models.TextField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["account", "key"], name="baseline_one_order_per_key")]

    def __str__(self) -> str:
        return str(self.pk)


class Event(models.Model):
    order = models.ForeignKey(Order, models.PROTECT)
    status = models.TextField()
    recorded_at = models.DateTimeField(auto_now_add=True)

    def __str__(self) -> str:
        return self.status
