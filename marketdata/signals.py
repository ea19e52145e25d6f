from django.dispatch import Signal

# Sent after a load has committed, with `rows`: a `Listing` for each instrument in the file, changed or not.
instruments_loaded = Signal()

# Sent after any other load has committed, by the model that it filled, with `kind` (as `load` names it), `rows` (a
# dictionary of the model's fields for each row of the file) and `changed` (those of them that were added or updated).
reference_loaded = Signal()
