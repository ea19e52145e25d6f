-- Answers each question in turn, until it has read enough for one call. The answers are:
--   0, if no view can be trusted;
--   1, if the caller's copy is current;
--   a ticket, if the caller should build the view;
--   or the view's ticket and sequence number, and the part's fields: all, or at least those that have changed.
local questions, new_ticket = cmsgpack.unpack(ARGV[2]), ARGV[3]
local LIFETIME_S = 12 * 3600
local MAX_FIELDS, MAX_CHANGES = 4000, 500

local function begin(client, lease)
  drop(client)
  -- The nameless field tells an empty part from one that has expired or been evicted.
  for _, each in ipairs(PARTS) do
    redis.call('HSET', key(client, each), '', '')
    redis.call('EXPIRE', key(client, each), LIFETIME_S)
  end
  local ticket = lease .. ':' .. new_ticket
  redis.call('HSET', key(client, 'portfolio'), 'generation', lease, 'ticket', ticket)
  return ticket
end

local function events_of(client, order_id)
  local fields = {}
  while true do
    local name = order_id .. ':' .. (#fields / 2 + 1)
    local event = redis.call('HGET', key(client, 'history'), name)
    if not event then
      return fields
    end
    fields[#fields + 1] = name
    fields[#fields + 1] = event
  end
end

local function orders_changed(client, since, seq)
  if seq < since or seq > since + MAX_CHANGES then
    return nil
  end
  local fields, seen = {}, {}
  for each = since + 1, seq do
    local order_id = redis.call('HGET', key(client, 'history'), string.format('%d', each))
    if not order_id then
      return nil
    elseif not seen[order_id] then
      seen[order_id] = true
      fields[#fields + 1] = order_id
      fields[#fields + 1] = redis.call('HGET', key(client, 'orders'), order_id)
    end
  end
  return fields
end

local leases = {}

local function answer(client, partition, part, order_id, known_ticket, known_seq)
  if leases[partition] == nil then
    leases[partition] = redis.call('GET', prefix .. 'lease:' .. partition)
  end
  local lease = leases[partition]
  if not lease then
    return 0
  end

  local generation, ticket, seq = unpack(redis.call('HMGET', key(client, 'portfolio'), 'generation', 'ticket', 'seq'))
  if generation == lease and ticket == known_ticket and seq == known_seq then
    return 1
  elseif generation ~= lease or redis.call('HEXISTS', key(client, part), '') == 0 then
    return begin(client, lease)
  elseif redis.call('HEXISTS', key(client, 'portfolio'), 'balances') == 0 then
    return ticket
  elseif part == 'history' then
    return {ticket, seq, events_of(client, order_id)}
  end
  local changed = part == 'orders' and ticket == known_ticket and orders_changed(client, tonumber(known_seq), tonumber(seq))
  return {ticket, seq, changed or redis.call('HGETALL', key(client, part))}
end

local answers, fields = {}, 0
for index, question in ipairs(questions) do
  local found = answer(unpack(question))
  answers[index] = found
  if type(found) == 'table' then
    fields = fields + #found[3] / 2
    if fields > MAX_FIELDS then
      break
    end
  end
end
return answers
