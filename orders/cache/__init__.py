"""The Redis cache of each account's day. Postgres is the authority, and the cache is never older than a reply.

An account's cache, or *view*, is a list that only grows: a *ticket*, the account as the first reader found it in
Postgres, and then each change that the RMS has committed since the ticket was issued. Three rules keep it right:

- It is good only for its partition's *generation*, and only while the RMS renews a short *lease* on that generation.
  A new owner, a new day or a failed write starts another generation.
- The ticket is issued before Postgres is read, so every change is in the rows, in the list, or in both.
- A reader applies a change only onto the sequence number before it. It skips an older one, and drops the view at a gap.

So a ticket and a length name one state of a view, and a process may keep a *projection* of that state in memory.
"""
