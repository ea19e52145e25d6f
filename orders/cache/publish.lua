-- The RMS's side: renew the leases, add one commit's changes to the views that exist, and pass them to the tickers.
local prefix, generation, lease_ends_ms, channel, messages = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local leased, stale, clients, changes = unpack(cmsgpack.unpack(ARGV[6]))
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
  redis.call('UNLINK', prefix .. client)
end

for index = 1, #clients do
  redis.call('RPUSHX', prefix .. clients[index], changes[index])
end

if messages ~= '' then
  redis.call('PUBLISH', channel, messages)
end
