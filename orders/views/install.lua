-- A reader's side: merge what it read from Postgres with the changes that arrived meanwhile. The newer wins.
local client, ticket, seq = ARGV[2], ARGV[3], tonumber(ARGV[4])

local view = redis.call('HMGET', key(client, 'portfolio'), 'ticket', 'seq', 'balances')
if view[1] ~= ticket or view[3] then
  return
end
local parts = cmsgpack.unpack(ARGV[5])
if seq >= (tonumber(view[2]) or 0) then
  write(client, parts)
  redis.call('HSET', key(client, 'portfolio'), 'seq', ARGV[4])
else
  for index, fields in ipairs(parts) do
    for at = #fields - 1, 1, -2 do -- backwards, because a later field replaces an earlier
      redis.call('HSETNX', key(client, PARTS[index]), fields[at], fields[at + 1])
    end
  end
end
