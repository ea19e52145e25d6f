local PARTS = {'portfolio', 'orders', 'history', 'trades'}
local prefix = ARGV[1]

local function key(client, part)
  return prefix .. client .. ':' .. part
end

local function drop(client)
  redis.call('UNLINK', key(client, PARTS[1]), key(client, PARTS[2]), key(client, PARTS[3]), key(client, PARTS[4]))
end

local function write(client, parts)
  for index, fields in ipairs(parts) do
    for first = 1, #fields, 2000 do -- Lua can pass only so many arguments
      redis.call('HSET', key(client, PARTS[index]), unpack(fields, first, math.min(first + 1999, #fields)))
    end
  end
end
