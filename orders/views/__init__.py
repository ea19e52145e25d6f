"""Each account's day as Redis keeps it for reading. Postgres is the truth, and a view is never older than a reply.

A view is built by the first reader that wants it and kept current by the RMS. Three rules keep it right:

- It is good only for its partition's *generation*, and only while the RMS renews a short *lease* on that generation.
  A new owner, a new day or a failed write starts another generation.
- A reader marks an empty view with a *ticket* before it reads Postgres. Changes that commit meanwhile collect there,
  and its own rows are merged beneath them, unless the ticket has gone.
- A change applies only onto the sequence number before it. Anything else drops the view.

So a ticket and a sequence number name one state of a view, and a process may keep a *copy* of that state.
"""
