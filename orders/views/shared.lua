local PARTS = {'portfolio', 'orders', 'history', 'trades'}
local prefix = ARGV[1]

local function key(client, part)
  return prefix .. client .. ':' .. part
end

local function drop(client)
  redis.call('UNLINK', key(client, PARTS[1]), key(client, PARTS[2]), key(client, PARTS[3]), key(client, PARTS[4]))
end

local function write(client, parts, command)
  for index, fields in ipairs(parts) do
    local name = key(client, PARTS[index])
    for at = 1, #fields, 2 do
      redis.call(command, name, fields[at], fields[at + 1])
    end
  end
end
