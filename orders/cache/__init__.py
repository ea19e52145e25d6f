"""Each account's day as Redis keeps it for reading. Postgres is the truth, and a view is never older than a reply.

A view is a list that only grows: a *ticket*, the account as the first reader found it in Postgres, and then each change
that the RMS has committed since the ticket was issued. Three rules keep it right:

- It is good only for its partition's *generation*, and only while the RMS renews a short *lease* on that generation.
  A new owner, a new day or a failed write starts another generation.
- The ticket is issued before Postgres is read, so every change is in the rows, in the list, or in both.
- A reader applies a change only onto the sequence number before it. It skips an older one, and drops the view at a gap.

So a ticket and a length name one state of a view, and a process may keep a *copy* of that state.
"""
