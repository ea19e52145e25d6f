-- The RMS's side: renew the leases, apply one commit's changes, and pass its updates to the tickers.
local generation, lease_ends_ms, channel, messages = ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local leased, stale, changes = unpack(cmsgpack.unpack(ARGV[6]))
local degradation, degradation_ms = ARGV[7], ARGV[8]

if degradation ~= '' then
  redis.call('SET', degradation, 1, 'PX', degradation_ms)
end

for _, partition in ipairs(leased) do
  -- An owner that wakes from a freeze must not bring its old generation back.
  if tonumber(redis.call('GET', prefix .. 'generation:' .. partition) or 0) <= tonumber(generation) then
    redis.call('SET', prefix .. 'generation:' .. partition, generation, 'EX', 60)
    redis.call('SET', prefix .. 'lease:' .. partition, generation, 'PXAT', lease_ends_ms)
  end
end

for _, client in ipairs(stale) do
  drop(client)
end

for _, change in ipairs(changes) do
  local client, seq_before, seq, parts = unpack(change)
  local view = redis.call('HMGET', key(client, 'portfolio'), 'generation', 'seq')
  if view[1] == generation then
    local at = tonumber(view[2]) or seq_before
    if at == seq_before then
      table.insert(parts[1], 'seq')
      table.insert(parts[1], string.format('%d', seq))
      write(client, parts)
    elseif at < seq then
      drop(client)
    end
  end
end

if messages ~= '' then
  redis.call('PUBLISH', channel, messages)
end
