-- Every call to Redis runs this script, so each is atomic and takes one round trip.
-- ARGV holds the name of a function in `calls`, and its arguments as a JSON list. The reply is JSON.
-- redis.py puts the constants of events.py above this. sqlite_writer.py follows the same rules.

local HEAD, FORMAT, COMMITS = 'socialjgcf:head', 'socialjgcf:format', 'socialjgcf:commits'
-- An event is stored as its JSON, which begins with its kind and sequence, and so sorts by them.
local RECORD = 'socialjgcf:record:' -- a user's events. With no user, shared ones, scored by sequence
local SEQUENCES = 'socialjgcf:sequences:' -- for each kind and target in a record, its sequence
local ACTIVITY = 'socialjgcf:activity' -- scored by position
local OLD_USER, OLD_SHARED, OLD_REVISIONS = 'socialjgcf:user:', 'socialjgcf:shared', 'socialjgcf:revisions'
local KIND, SEQUENCE, USER, TARGET, VALUE, TIME, POSITION, TICK = 1, 2, 3, 4, 5, 6, 7, 8

local call, quote, concat, format = redis.call, cjson.encode, table.concat, string.format
local calls = {}

local function list(texts) return '[' .. concat(texts, ',') .. ']' end

-- The head ---------------------------------------------------------------------------------------

local head_text = call('GET', HEAD)
local head, now

local function take_head(fields)
  head = {
    name = fields[1], since = fields[2], replaces = fields[3], loading = fields[4],
    sequence = fields[5], shared = fields[6], position = fields[7], tick = fields[8],
  }
end

local function save_head()
  call('SET', HEAD, format('[%s,%d,%s,%s,%d,%d,%d,%d]', quote(head.name), head.since,
    quote(head.replaces), quote(head.loading), head.sequence, head.shared, head.position, head.tick))
end

-- Runs `work`, which stores events, and then saves the head.
local function writing(above, work)
  -- Redis refuses only a script's first write when it is full or read-only, so this comes first.
  save_head()
  local clock, before = call('TIME'), head.sequence
  local start = math.max(before, above, clock[1] * 1000000 + math.floor(clock[2] / 1000) * 1000)
  head.sequence, now = start, math.floor(start / 1000)
  local result = work()
  if head.sequence == start then
    head.sequence = before
  else
    call('ZADD', COMMITS, head.sequence, format('%d', head.sequence))
    call('ZREMRANGEBYRANK', COMMITS, 0, -REMEMBERED_COMMITS - 1)
    call('ZREMRANGEBYSCORE', ACTIVITY, 0, head.position - ACTIVITY_WINDOW)
    save_head()
  end
  return result
end

-- One event --------------------------------------------------------------------------------------

local function prefix(kind, sequence) return format('["%s",%016d', kind, sequence) end

local function find_text(kind, user, target)
  local sequence = call('HGET', SEQUENCES .. user, kind .. target)
  if not sequence then return nil end
  if user == SHARED then return call('ZRANGEBYSCORE', RECORD, sequence, sequence)[1] end
  return call('ZRANGEBYLEX', RECORD .. user, '[' .. prefix(kind, sequence), '+', 'LIMIT', 0, 1)[1]
end

local function find(kind, user, target)
  local text = find_text(kind, user, target)
  return text and cjson.decode(text), text
end

local function remove(kind, user, target, text)
  text = text or find_text(kind, user, target)
  if text then
    call('ZREM', RECORD .. user, text)
    call('HDEL', SEQUENCES .. user, kind .. target)
    call('ZREM', ACTIVITY, text)
  end
end

local function insert(kind, sequence, user, target, value, time, position, tick)
  local text = format('["%s",%d,', kind, sequence) .. quote(user) .. ',' .. quote(target) .. ','
    .. quote(value) .. format(',%d,%d,%d]', time, position, tick)
  call('ZADD', RECORD .. user, user == SHARED and sequence or 0, text)
  call('HSET', SEQUENCES .. user, kind .. target, format('%d', sequence))
  if position > 0 then call('ZADD', ACTIVITY, position, text) end
  if user == SHARED then head.shared = head.sequence end
end

local function replace(kind, user, target, value, time, old, old_text)
  if old then remove(kind, user, target, old_text) end
  head.sequence = head.sequence + 1
  local position, tick = 0, old and old[TICK] or 0
  if tick == 0 and ((kind == LIKE and value == ON) or (kind == CONTACT and value == VIEW)) then
    head.tick = head.tick + 1
    tick = head.tick
  end
  if tick > 0 or kind == LIKE or (kind == CONTACT and value ~= SEEN) then
    head.position = head.position + 1
    position = head.position
  end
  insert(kind, head.sequence, user, target, value, time, position, tick)
end

-- Changes ----------------------------------------------------------------------------------------

local function is_link(kind) return LINK_KINDS:find(kind, 1, true) end

local function add(statements)
  local erasures, skipped, ignored, listed = { [SHARED] = false }, {}, {}, {}
  local function is_gone(user, time)
    if erasures[user] == nil then erasures[user] = find(ERASED, SHARED, user) or false end
    local erasure = erasures[user]
    local gone = erasure and (erasure[VALUE] == ON or time < erasure[TIME])
    if gone and not listed[user] then listed[user], ignored[#ignored + 1] = true, quote(user) end
    return gone
  end
  for place, statement in ipairs(statements) do
    local kind, user, target, value, time = unpack(statement)
    time = time == cjson.null and now or math.min(time, now)
    local gone = is_gone(user, time)
    gone = (kind == MEMBER or is_link(kind)) and is_gone(target, time) or gone
    if gone then
      skipped[#skipped + 1] = place - 1
    else
      local old, text = find(kind, user, target)
      if not old or (kind ~= MEMBER and kind ~= LISTED and time >= old[TIME]) then
        replace(kind, user, target, value, time, old, text)
      end
    end
  end
  return list(skipped) .. ',' .. list(ignored)
end

local function erase(user)
  for _, text in ipairs(call('ZRANGE', RECORD .. user, 0, -1)) do
    local event = cjson.decode(text)
    if is_link(event[KIND]) then
      for kind in LINK_KINDS:gmatch('.') do remove(kind, event[TARGET], user) end
    elseif event[POSITION] > 0 then
      call('ZREM', ACTIVITY, text)
    end
  end
  call('UNLINK', RECORD .. user, SEQUENCES .. user)
  remove(MEMBER, SHARED, user)
  replace(ERASED, SHARED, user, ON, now, find(ERASED, SHARED, user))
end

local function sign_up(user, digest, in_model)
  local erasure, erasure_text = find(ERASED, SHARED, user)
  local member, member_text = find(MEMBER, SHARED, user)
  if erasure and erasure[VALUE] == ON then
    replace(ERASED, SHARED, user, OFF, erasure[TIME], erasure, erasure_text)
  elseif (member and member[VALUE] ~= FROM_EVENTS) or (not member and in_model) then
    return member and member[VALUE] == digest and 'repeated' or 'conflict'
  end
  replace(MEMBER, SHARED, user, digest, now, member, member_text)
  return 'created'
end

function calls.commit(changes, expected, above)
  if not head or head.loading ~= '' or expected == cjson.null then return 'null' end
  if head.name ~= expected[1] or head.since ~= expected[2] then return 'null' end
  return writing(above, function()
    local receipts = {}
    for n, change in ipairs(changes) do
      if change.erase ~= cjson.null then erase(change.erase) end
      local outcome = change.sign_up ~= cjson.null and sign_up(unpack(change.sign_up)) or ''
      local applies = outcome == '' or outcome == 'created'
      receipts[n] = list({ applies and add(change.statements) or '[],[]', quote(outcome) })
    end
    return list(receipts)
  end)
end

function calls.delete(events)
  for _, event in ipairs(events) do
    local old, text = find(event[KIND], event[USER], event[TARGET])
    if old and old[SEQUENCE] == event[SEQUENCE] then remove(old[KIND], old[USER], old[TARGET], text) end
  end
  return 'null'
end

-- Reading ----------------------------------------------------------------------------------------

local function read_range(user, kinds, after, limit, newest_first)
  local key, found = RECORD .. user, {}
  for kind in (call('EXISTS', key) == 1 and kinds or ''):gmatch('.') do
    local low, high = '[' .. prefix(kind, after + 1), '(["' .. kind .. '#'
    local texts = newest_first and call('ZREVRANGEBYLEX', key, high, low, 'LIMIT', 0, limit)
      or call('ZRANGEBYLEX', key, low, high, 'LIMIT', 0, limit)
    if #texts > 0 then found[#found + 1], limit = concat(texts, ','), limit - #texts end
    if limit == 0 then break end
  end
  return list(found)
end

function calls.read(ranges)
  local found = {}
  for n, range in ipairs(ranges) do
    found[n] = head and range[3] < head.sequence and read_range(unpack(range)) or '[]'
  end
  return list({ head_text or 'null', list(found) })
end

function calls.look_up(keys)
  local found = {}
  for n, key in ipairs(keys) do found[n] = find_text(unpack(key)) or 'null' end
  return list(found)
end

function calls.news(cursor, limit)
  local seen, rewound = cursor[1], false
  if seen > 0 and not call('ZSCORE', COMMITS, format('%d', seen)) then
    rewound = call('ZCARD', COMMITS) < REMEMBERED_COMMITS or call('ZCOUNT', COMMITS, 0, seen) > 0
  end
  local function after(key, score)
    return list(call('ZRANGEBYSCORE', key, format('(%d', score), '+inf', 'LIMIT', 0, limit))
  end
  return list({ head_text or 'null', tostring(rewound), after(RECORD, cursor[2]), after(ACTIVITY, cursor[3]) })
end

-- Setting up, migrating and importing --------------------------------------------------------------

function calls.replace_head(fields, sequence, only_if_absent)
  if head and (only_if_absent or head.sequence ~= sequence) then return 'false' end
  take_head(fields)
  save_head()
  call('SET', FORMAT, FORMAT_VERSION)
  return 'true'
end

function calls.load(events)
  if not head or (head.loading ~= 'migration' and head.loading ~= 'import') then return 'null' end
  return writing(0, function()
    for _, event in ipairs(events) do
      head.sequence = math.max(head.sequence + 1, event[SEQUENCE])
      head.position, head.tick = math.max(head.position, event[POSITION]), math.max(head.tick, event[TICK])
      if event[SEQUENCE] == 0 then event[SEQUENCE] = head.sequence end
      if call('HEXISTS', SEQUENCES .. event[USER], event[KIND] .. event[TARGET]) == 0 then
        insert(unpack(event))
      end
    end
    return 'null'
  end)
end

-- A piece of each of these records of format 1, given as a user and a scan's cursor.
function calls.old_fields(records)
  local fields, unfinished = {}, {}
  for _, record in ipairs(records) do
    local user = record[1]
    local piece = call('HSCAN', user == SHARED and OLD_SHARED or OLD_USER .. user, record[2], 'COUNT', 200)
    if piece[1] ~= '0' then unfinished[#unfinished + 1] = quote({ user, piece[1] }) end
    for n = 1, #piece[2], 2 do
      local name, digest = piece[2][n], cjson.null
      local of = user == SHARED and name:sub(1, 1) == 'e' and name:sub(2) or name == 'u' and user
      if of and call('HEXISTS', OLD_USER .. of, 'u') == 1 then digest = call('HGET', OLD_USER .. of, 'b') or '' end
      fields[#fields + 1] = quote({ user, name, piece[2][n + 1], digest })
    end
  end
  return list({ list(fields), list(unfinished) })
end

function calls.set_loading(from, to)
  if head and head.loading == from then
    head.loading = to
    save_head()
  end
  return 'null'
end

function calls.drop_old(users)
  call('UNLINK', OLD_SHARED, OLD_REVISIONS)
  for _, user in ipairs(users) do call('UNLINK', OLD_USER .. user) end
  return 'null'
end

if head_text then take_head(cjson.decode(head_text)) end
return calls[ARGV[1]](unpack(cjson.decode(ARGV[2])))
