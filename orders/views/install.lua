-- A reader's side: merge what it read from Postgres with the changes that arrived meanwhile. The newer wins.
local client, ticket, seq = ARGV[2], ARGV[3], tonumber(ARGV[4])

local view = redis.call('HMGET', key(client, 'portfolio'), 'ticket', 'seq', 'balances')
if view[1] ~= ticket or view[3] then
  return
end
local is_newer = seq >= (tonumber(view[2]) or 0)
write(client, cmsgpack.unpack(ARGV[5]), is_newer and 'HSET' or 'HSETNX')
if is_newer then
  redis.call('HSET', key(client, 'portfolio'), 'seq', seq)
end
