-- Returns one part's fields; or a ticket, if the caller should build the view; or nothing, if no view can be trusted.
local client, partition, part, order_id, new_ticket = ARGV[2], ARGV[3], ARGV[4], ARGV[5], ARGV[6]
local LIFETIME_S = 12 * 3600

local lease = redis.call('GET', prefix .. 'lease:' .. partition)
if not lease then
  return false
end

local view = redis.call('HMGET', key(client, 'portfolio'), 'generation', 'ticket', 'balances')
if view[1] ~= lease or redis.call('HEXISTS', key(client, part), '') == 0 then
  drop(client)
  -- The nameless field tells an empty part from one that has expired or been evicted.
  for _, each in ipairs(PARTS) do
    redis.call('HSET', key(client, each), '', '')
    redis.call('EXPIRE', key(client, each), LIFETIME_S)
  end
  new_ticket = lease .. ':' .. new_ticket
  redis.call('HSET', key(client, 'portfolio'), 'generation', lease, 'ticket', new_ticket)
  return new_ticket
end
if not view[3] then
  return view[2]
end

if part ~= 'history' then
  return redis.call('HGETALL', key(client, part))
end
local fields = {}
while true do
  local name = order_id .. ':' .. (#fields / 2 + 1)
  local event = redis.call('HGET', key(client, part), name)
  if not event then
    return fields
  end
  fields[#fields + 1] = name
  fields[#fields + 1] = event
end
