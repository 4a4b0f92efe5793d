-- Applies a batch of calls to counters, as include/headgate/limit/store.hpp specifies.
--
-- KEYS     A counter for each call, and then the receipt if there is a serial number.
-- ARGV[1]  The calls, packed by batch.cpp.
-- ARGV[2]  The batch's serial number, if it may be sent again. Its counters then all differ.
-- Reply    The time; each counter's five numbers; and a note for each call that has more to tell.
--
-- Redis pays for each command and each string made here, so a reconciled key takes one of each.

local call, pack, read = redis.call, struct.pack, struct.unpack
local floor, ceil, max, min = math.floor, math.ceil, math.max, math.min

local ADD, TAKE, REFUND = 0, 1, 3 -- 2 is a peek.
local LEAKY_BUCKET, SLIDING_LOG, SLIDING_WINDOW = 1, 3, 4
local COUNTER, COUNTER_BYTES = '<ddddd', 40
local NOTE = '<HBdd' -- Which call; admitted; its time; its wait.
-- A call is a head (operation, algorithm, flags, count, period, depth, use, age or stamp) and a
-- tail (earlier use, its age, seed a, seed b, the seed's age), which is seldom read.
local HEAD, TAIL, TAIL_BYTES = '<BBBddddd', '<ddddd', 40
local RESEED, HAS_EARLIER = 2, 1
local LONG_FULL = -2 ^ 53
local RECEIPT_TTL_S = '120'
local MAX_TTL_S = 2 ^ 32

local calls, serial = ARGV[1], ARGV[2]
local time = call('TIME')
local clock = time[1] * 1e6 + time[2]

-- In whole seconds with one to spare, so that few numbers need to be turned into text.
local ttl_texts = {}
local function ttl(life_us)
  local seconds = min(ceil(life_us / 1e6) + 1, MAX_TTL_S)
  local text = ttl_texts[seconds]
  if not text then
    text = string.format('%d', seconds)
    ttl_texts[seconds] = text
  end
  return text, seconds
end

-- Stores a counter that must last for `life_us`, and is now due to go at `expires`. Setting a TTL
-- is a third of what a key costs Redis, so one that is long enough is left alone.
local function keep(key, at, a, b, depth, expires, life_us, spare_us)
  local counter
  if clock + life_us + 1e6 <= expires then
    counter = pack(COUNTER, at, a, b, depth, expires)
    call('SETRANGE', key, '0', counter)
  else
    local text, seconds = ttl(life_us + spare_us)
    counter = pack(COUNTER, at, a, b, depth, clock + seconds * 1e6)
    call('SETEX', key, text, counter)
  end
  return counter
end

-- Each algorithm returns the counter's numbers, its time, and whether it admits.
local repeated = false

local function bucket(key, stored, tail, op, algorithm, flags, count, period, depth, use, age)
  local now, owed, expires, changed = clock, LONG_FULL, 0, false
  if stored then
    local at, unit, old_depth
    at, owed, unit, old_depth, expires = read(COUNTER, stored)
    if at > now then now = at end
    if unit ~= period or old_depth ~= depth then
      owed = min(floor(max(owed, 0) / unit * period), depth)
    end
    owed = owed - (now - at) * count
    if owed < LONG_FULL then owed = LONG_FULL end
  end
  if not stored or flags >= RESEED then
    local _, _, seed = read(TAIL, calls, tail)
    if seed > 0 then owed, changed = max(owed, seed), true end
  end

  local admitted
  if op == ADD then
    if use ~= 0 then
      if use > 0 and owed < -age * count then owed = -age * count end
      owed, changed = owed + use * period, true
    end
  elseif op == REFUND then
    owed, changed = owed - use * period, true
  else
    local after = max(owed, 0) + use * period
    admitted = (algorithm == LEAKY_BUCKET and max(owed, 0) or after) <= depth
    if admitted and op == TAKE then owed, changed = after, true end
  end

  if not changed then return pack(COUNTER, now, owed, period, depth, expires), now, admitted end
  -- Each use puts off a bucket's end, so one that is used again gets time to spare.
  local life_us = owed > 0 and owed / count or 0
  local spare_us = stored and life_us / 2 + 1e6 or 0
  return keep(key, now, owed, period, depth, expires, life_us, spare_us), now, admitted
end

-- The counts of this window and the last, some windows later. An excess moves on.
local function roll(current, previous, elapsed, count, period)
  if elapsed <= 0 then return current, previous end
  local rest = max(current - count * (ceil(elapsed / period) - 1), 0)
  previous = min(rest, count)
  return rest - previous, previous
end

-- The same, with `use` booked at `offset` from the start of this window.
local function book(current, previous, use, offset, count, period)
  if offset >= 0 then
    current = current + use
    if current < 0 then current = 0 end
  elseif offset >= -period then
    previous = max(previous + use, 0)
    if previous > count then current, previous = current + previous - count, count end
  end
  return current, previous
end

local function window(key, stored, tail, op, algorithm, flags, count, period, depth, use, age)
  local now, start = clock, clock - clock % period
  local current, previous, expires, changed = 0, 0, 0, false
  if stored then
    local at, old_depth
    at, current, previous, old_depth, expires = read(COUNTER, stored)
    if old_depth ~= depth then current, previous = min(current, count), min(previous, count) end
    if at > now then now, start = at, at - at % period end
    if at < start then current, previous = roll(current, previous, start - at, count, period) end
  end
  if not stored or flags > 0 then
    local earlier, earlier_age, seed_a, seed_b, seed_age = read(TAIL, calls, tail)
    if (not stored or flags >= RESEED) and (seed_a > 0 or seed_b > 0) then
      local seen = now - seed_age
      seed_a, seed_b = roll(seed_a, seed_b, start - (seen - seen % period), count, period)
      current, previous, changed = max(current, seed_a), max(previous, seed_b), true
    end
    if flags % RESEED == HAS_EARLIER and not repeated then
      current, previous = book(current, previous, earlier, now - earlier_age - start, count, period)
      changed = true
    end
  end

  local admitted
  if op == ADD then
    if use ~= 0 then
      current, previous = book(current, previous, use, now - age - start, count, period)
      changed = true
    end
  elseif op == REFUND then
    current, previous = book(current, previous, -use, age - start, count, period)
    changed = true
  else
    local carried = 0
    if algorithm == SLIDING_WINDOW then
      carried = floor(previous * (start + period - now) / period)
    end
    admitted = current + use + carried <= count
    if admitted and op == TAKE then current, changed = current + use, true end
  end

  if not changed then
    return pack(COUNTER, start, current, previous, depth, expires), now, admitted
  end
  local windows = current > count and ceil(current / count) or 1
  if algorithm == SLIDING_WINDOW then windows = windows + 1 end
  local life_us = start + period * windows - now
  return keep(key, start, current, previous, depth, expires, life_us, 0), now, admitted
end

local function logged_time(key, index) return call('LINDEX', key, index) + 0 end

local function append(key, copies, at)
  local text, texts = string.format('%d', at), {}
  for i = 1, min(copies, 1000) do texts[i] = text end -- unpack() is bound by Lua's stack.
  for done = 0, copies - 1, 1000 do
    call('RPUSH', key, unpack(texts, 1, min(copies - done, 1000)))
  end
end

-- How many of a log's times are at or before `cutoff`, which its newest is not. Mostly few are, and
-- a list is quickest near its ends, so the search gallops from the front.
local function count_expired(key, length, cutoff)
  local low, high = 0, 0
  while logged_time(key, high) <= cutoff do low, high = high + 1, min(2 * high + 1, length - 1) end
  while low < high do
    local middle = floor((low + high) / 2)
    if logged_time(key, middle) <= cutoff then low = middle + 1 else high = middle end
  end
  return low
end

-- A log is a list. Redis has no empty lists, so a string stands for a log that holds nothing.
local function log(key, stored, tail, op, _, flags, count, period, depth, use, stamp)
  local length = stored and 0 or call('LLEN', key)
  local absent = not stored and length == 0
  local _, _, seed, _, seed_age = read(TAIL, calls, tail)
  local changed = seed > 0 and (absent or flags >= RESEED)
  if absent and seed > 0 and seed_age < period then
    append(key, seed, clock - seed_age)
    length = seed
  end
  local newest = length > 0 and logged_time(key, -1) or 0
  local now = max(clock, newest)
  local expired = length
  if newest > now - period then expired = count_expired(key, length, now - period) end
  length = length - expired

  local admitted, wait, adding = nil, 0, 0
  if op == ADD then
    adding = min(use, count)
    changed = changed or use ~= 0
  elseif op == REFUND then
    changed = true
    if length > 0 and stamp > now - period then
      length = length - call('LREM', key, -use, string.format('%d', stamp))
      if length > 0 then newest = logged_time(key, -1) end
    end
  else
    admitted = length + use <= count
    if not admitted then
      wait = period
      if use <= count then
        wait = logged_time(key, expired + length + use - count - 1) + period - now
      end
    elseif op == TAKE then
      adding = use
    end
  end
  if adding > 0 then
    if stored then call('DEL', key) end
    append(key, adding, now)
    length, newest, changed = length + adding, now, true
  end

  if changed and length == 0 then
    call('SETEX', key, '1', pack(COUNTER, 0, 0, 1, 0, 0))
  elseif changed then
    if expired > 0 then call('LTRIM', key, expired, -1) end
    call('EXPIRE', key, (ttl(newest + period - now)))
  end
  local idle = length > 0 and now - newest or 0
  return pack(COUNTER, now, length, idle, depth, 0), now, admitted, wait
end

local keys, total, fetched = KEYS, #KEYS, nil
if serial then
  fetched = call('MGET', unpack(keys))
  repeated = (tonumber(fetched[total]) or 0) >= tonumber(serial)
  -- This write comes first, for Redis lets a script that has written finish when memory is full.
  if not repeated then call('SETEX', keys[total], RECEIPT_TTL_S, serial) end
  total = total - 1
end

local algorithms = {[0] = bucket, bucket, window, log, window}
local counters, notes, position = {}, {}, 1
for i = 1, total do
  local op, algorithm, flags, count, period, depth, use, age, tail = read(HEAD, calls, position)
  position = tail + TAIL_BYTES
  if repeated then op, use = ADD, 0 end
  local key, stored = keys[i], nil
  if fetched then stored = fetched[i] else stored = call('MGET', key)[1] end -- GET fails on a list.
  if stored and #stored ~= COUNTER_BYTES and algorithm ~= SLIDING_LOG then stored = nil end
  local counter, now, admitted, wait =
    algorithms[algorithm](key, stored, tail, op, algorithm, flags, count, period, depth, use, age)
  counters[i] = counter
  if admitted ~= nil or now ~= clock then
    notes[#notes + 1] = pack(NOTE, i - 1, admitted and 1 or 0, now, wait or 0)
  end
end
return {clock, table.concat(counters), table.concat(notes)}
