-- Ends the plans whose time is up, and then sets, unsets or reads one key's plan. The hash of plans
-- holds only names of plans, so a host that knows nothing of lapses reads it all the same.
--
-- KEYS[1]  The plans.
-- KEYS[2]  Fields of KEYS[1], scored by when they lapse, in milliseconds.
-- KEYS[3]  For each of those, the plan that lapses, and under FIELD:after the one that follows it.
-- ARGV     lapse | get FIELD | unset FIELD | set FIELD PLAN MILLISECONDS, where 0 is for good.
-- Reply    For lapse, 1 if more are due. For unset, 1 if there was a plan. Otherwise the plan, the
--          milliseconds that it has left, and the plan that follows it.

local call = redis.call
local plans, times, terms = KEYS[1], KEYS[2], KEYS[3]
local op, field, plan, length_ms = ARGV[1], ARGV[2], ARGV[3], tonumber(ARGV[4])
local BATCH = 256

local time = call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

-- When a key's plan lapses, and what follows. Nothing if another program has changed the plan.
local function lapse_of(key)
  local at = tonumber(call('ZSCORE', times, key))
  if not at then return nil end
  local lapsing = call('HMGET', terms, key, key .. ':after')
  if call('HMGET', plans, key)[1] ~= lapsing[1] then return nil end
  return at, lapsing[2]
end

local function forget_lapse(key)
  call('ZREM', times, key)
  call('HDEL', terms, key, key .. ':after')
end

local function lapse(key)
  local at, after = lapse_of(key)
  if at and at > now then return end
  forget_lapse(key) -- First, for Redis lets a script that has written finish when memory is full.
  if at and after then
    call('HSET', plans, key, after)
  elseif at then
    call('HDEL', plans, key)
  end
end

-- A new lapse takes the same commands as its end, so an ACL that lacks one is noticed now.
local due = {}
if (length_ms or 0) > 0 or call('ZCOUNT', times, '-inf', now) > 0 then
  due = call('ZRANGEBYSCORE', times, '-inf', now, 'LIMIT', 0, BATCH)
end
for _, key in ipairs(due) do lapse(key) end
if op == 'lapse' then return #due == BATCH and 1 or 0 end
if #due == BATCH then lapse(field) end

if op == 'unset' then
  forget_lapse(field)
  return call('HDEL', plans, field)
end

local current = call('HMGET', plans, field)[1]
local at, after = lapse_of(field)
if op == 'set' then
  -- A key goes back to the last plan that it had for good, unless that is the one that is to end.
  if not at then after = current end
  if after == plan then after = nil end
  call('HSET', plans, field, plan)
  forget_lapse(field)
  current, at = plan, length_ms > 0 and now + length_ms
  if at then
    call('ZADD', times, string.format('%d', at), field)
    call('HSET', terms, field, plan)
    if after then call('HSET', terms, field .. ':after', after) end
  end
end
return {current, at and at - now or false, at and after or false}
