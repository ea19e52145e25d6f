-- A reader's side: put what it read from Postgres in the place that was kept for it, unless the ticket has gone.
local view, ticket = ARGV[1] .. ARGV[2], ARGV[3]

if redis.call('LINDEX', view, 0) == ticket and redis.call('LINDEX', view, 1) == '' then
  redis.call('LSET', view, 1, ARGV[4])
end
