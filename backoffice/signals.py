from django.dispatch import Signal

# Sent with `action`, a `risk.models.CorporateAction`, once it is committed.
action_announced = Signal()
