-- Every call to Redis runs this script, so each one is atomic and takes one round trip.
-- ARGV holds the name of a function below, and its argument as JSON.
local USER, SHARED, REVISIONS = 'socialjgcf:user:', 'socialjgcf:shared', 'socialjgcf:revisions'
local EXISTS, FRIEND = 'u', 'f' -- as in changes.py
local calls = {}

local function revision()
  return tonumber(redis.call('ZRANGE', REVISIONS, -1, -1, 'WITHSCORES')[2]) or 0
end

function calls.read(users)
  local records = {}
  for n, user in ipairs(users) do
    local flat, record = redis.call('HGETALL', USER .. user), {}
    for i = 1, #flat, 2 do record[flat[i]] = flat[i + 1] end
    records[n] = record
  end
  return { revision(), records }
end

function calls.shared_since(after)
  local fields = {}
  for _, field in ipairs(redis.call('ZRANGEBYSCORE', REVISIONS, '(' .. after, '+inf')) do
    fields[field] = redis.call('HGET', SHARED, field)
  end
  return { revision(), fields }
end

local function set_fields(key, record)
  local flat = {}
  for field, value in pairs(record) do
    flat[#flat + 1] = field
    flat[#flat + 1] = value
  end
  for first = 1, #flat, 2000 do -- unpack has a limit
    redis.call('HSET', key, unpack(flat, first, math.min(first + 1999, #flat)))
  end
end

local function apply(change)
  local guard, erased = change.unless_exists, change.erase
  if guard ~= cjson.null and redis.call('HEXISTS', USER .. guard, EXISTS) == 1 then return false end
  if erased ~= cjson.null then
    for _, field in ipairs(redis.call('HKEYS', USER .. erased)) do
      if field:sub(1, 1) == FRIEND then redis.call('HDEL', USER .. field:sub(2), FRIEND .. erased) end
    end
    redis.call('DEL', USER .. erased)
  end
  for user, record in pairs(change.records) do set_fields(USER .. user, record) end
  for field, value in pairs(change.shared) do
    redis.call('HSET', SHARED, field, value)
    redis.call('ZADD', REVISIONS, revision() + 1, field)
  end
  return true
end

function calls.commit(changes)
  local applied = {}
  for n, change in ipairs(changes) do applied[n] = apply(change) end
  return applied
end

return cjson.encode(calls[ARGV[1]](cjson.decode(ARGV[2])))
