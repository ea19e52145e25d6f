from django.dispatch import Signal

# Sent after a load has committed, with `rows`: a `Listing` for each instrument in the file, changed or not.
instruments_loaded = Signal()
