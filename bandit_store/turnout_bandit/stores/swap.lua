-- Compare and swap. A record is 8 bytes of version and then its value; a log is a sorted set of "position:entry".
-- KEYS: the format key, then those to compare, to put and to append to.
-- ARGV: the format, how many keys are compared and put, then each key's arguments in order.
local format = redis.call("GET", KEYS[1])
if format and format ~= ARGV[1] then
  return format
end

local compared, put = 1 + ARGV[2], 1 + ARGV[2] + ARGV[3]
local at = 4
for i = 2, compared do
  if redis.call("GETRANGE", KEYS[i], 0, 7) ~= ARGV[at] then
    return 0
  end
  at = at + 1
end

if not format then
  redis.call("SET", KEYS[1], ARGV[1])
end
for i = compared + 1, put do
  local record, ttl_ms = ARGV[at], ARGV[at + 1]
  if record == "" then
    redis.call("DEL", KEYS[i])
  elseif ttl_ms == "" then
    redis.call("SET", KEYS[i], record)
  else
    redis.call("SET", KEYS[i], record, "PX", ttl_ms)
  end
  at = at + 2
end
for i = put + 1, #KEYS do
  local position = 1 + (redis.call("ZRANGE", KEYS[i], -1, -1, "WITHSCORES")[2] or 0)
  redis.call("ZADD", KEYS[i], position, string.format("%d:", position) .. ARGV[at])
  redis.call("ZREMRANGEBYSCORE", KEYS[i], 0, position - ARGV[at + 1])
  at = at + 2
end
return 1
