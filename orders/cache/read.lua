-- Answers each question in turn, until it has read enough for one call. The answers are:
--   0, if no view can be trusted;
--   1, if the caller's copy is current;
--   a ticket, if the caller should build the view;
--   or the view's ticket, how many entries come before the next page of them, that page, and how many come after.
local prefix, questions, new_ticket = ARGV[1], cmsgpack.unpack(ARGV[2]), ARGV[3]
local LIFETIME_S = 12 * 3600
local PAGE, MAX_BYTES = 250, 1024 * 1024

local leases = {}

local function begin(view, lease)
  local ticket = lease .. ':' .. new_ticket
  redis.call('UNLINK', view)
  redis.call('RPUSH', view, ticket, '')
  redis.call('EXPIRE', view, LIFETIME_S)
  return ticket
end

local function answer(client, partition, known_ticket, known_length)
  if leases[partition] == nil then
    leases[partition] = redis.call('GET', prefix .. 'lease:' .. partition)
  end
  local lease, view = leases[partition], prefix .. client
  if not lease then
    return 0
  end

  local ticket, length = redis.call('LINDEX', view, 0), redis.call('LLEN', view)
  local from = ticket == known_ticket and known_length or 1
  -- It is shorter than a copy only if Redis has gone back to an earlier state.
  if not ticket or string.sub(ticket, 1, #lease + 1) ~= lease .. ':' or length < from then
    return begin(view, lease)
  elseif length == from then
    return 1
  end
  local page = redis.call('LRANGE', view, from, from + PAGE - 1)
  return page[1] == '' and ticket or {ticket, from, page, length - from - #page}
end

local answers, bytes = {}, 0
for index, question in ipairs(questions) do
  local found = answer(unpack(question))
  answers[index] = found
  if type(found) == 'table' then
    for _, entry in ipairs(found[3]) do
      bytes = bytes + #entry
    end
    if bytes > MAX_BYTES then
      break
    end
  end
end
return answers
