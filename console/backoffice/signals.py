from django.dispatch import Signal

# Sent with `client_ids` once an import has committed.
book_imported = Signal()
