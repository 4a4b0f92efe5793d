-- Applies a batch of calls to counters, as include/headgate/limit/store.hpp specifies.
--
-- KEYS     A counter for each call; the former counter of each call that inherits; and then the
--          receipt if there is a serial number.
-- ARGV[1]  The calls, packed by batch.cpp.
-- ARGV[2]  The batch's serial number, if it may be sent again. Its counters then all differ.
-- Reply    The time; each counter's five numbers; and a note for each call that has more to tell.
--
-- Redis pays for each command and each string made here, so a reconciled key takes one of each.

local call, pack, read = redis.call, struct.pack, struct.unpack
local floor, ceil, max, min = math.floor, math.ceil, math.max, math.min

local ADD, TAKE, PEEK, REFUND = 0, 1, 2, 3
local LEAKY_BUCKET, SLIDING_LOG, SLIDING_WINDOW = 1, 3, 4
local COUNTER, COUNTER_BYTES = '<ddddd', 40
local NOTE = '<HBdd' -- Which call; 1 if admitted, 2 if held back; its time; its wait.
-- A call is a head (operation, algorithm, flags, count, period, depth, use, age or stamp) and a
-- tail (earlier use, its age, seed a, seed b, the seed's age), which is seldom read.
local HEAD, TAIL, CALL_BYTES = '<BBBddddd', '<ddddd', 83
local KEEPS_USE, INHERITS, WITH_NEXT, RESEED, HAS_EARLIER = 16, 8, 4, 2, 1
local STAMP_TOLERANCE, DAY = 1e6, 86400e6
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
local repeated, keeps_use = false, false

local function refusal(op)
  if op == TAKE or op == PEEK then return false end
  return nil
end

local function bucket(key, stored, tail, op, algorithm, flags, count, period, depth, use, age)
  local now, owed, expires, changed = clock, LONG_FULL, 0, false
  local mark = keeps_use and -count or depth
  if stored then
    local at, unit, old_mark
    at, owed, unit, old_mark, expires = read(COUNTER, stored)
    if at > now then now = at end
    if unit ~= period or old_mark ~= mark then
      if keeps_use and old_mark < 0 then
        local old_count = -old_mark
        owed, at = max(owed - (now - at) * old_count, 0), now
        local excess = owed - depth / period * unit
        if excess > 0 then -- It stays in its own terms until it fits these.
          if op == REFUND or op == ADD and use ~= 0 then
            owed = owed + (op == ADD and use or -use) * unit
            keep(key, now, owed, unit, old_mark, expires, max(owed, 0) / old_count, 0)
          end
          local seen = depth + ceil(excess / old_count) * count
          return pack(COUNTER, now, seen, period, mark, expires), now, refusal(op)
        end
      end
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

  if not changed then return pack(COUNTER, now, owed, period, mark, expires), now, admitted end
  -- Each use puts off a bucket's end, so one that is used again gets time to spare.
  local life_us = owed > 0 and owed / count or 0
  local spare_us = stored and life_us / 2 + 1e6 or 0
  return keep(key, now, owed, period, mark, expires, life_us, spare_us), now, admitted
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

-- What the last window still weighs, with `left` of this one to go.
local function carried(algorithm, previous, left, period)
  return algorithm == SLIDING_WINDOW and floor(previous * left / period) or 0
end

local function window(key, stored, tail, op, algorithm, flags, count, period, depth, use, age)
  local now, start = clock, clock - clock % period
  local current, previous, expires, changed = 0, 0, 0, false
  if stored then
    local at, old_depth
    at, current, previous, old_depth, expires = read(COUNTER, stored)
    if at > now then now, start = at, at - at % period end
    if old_depth ~= depth then
      local used = 0
      if keeps_use and old_depth > 0 then
        current, previous = roll(current, previous, start - at, old_depth, period)
        at, used = start, current + carried(algorithm, previous, start + period - now, period)
      end
      current, previous = min(current, count), min(previous, count)
      if used > count then -- It stays in its own terms until it fits these.
        if op == ADD or op == REFUND then
          window(key, stored, tail, op, algorithm, flags % RESEED, old_depth, period, old_depth, use,
                 age)
        end
        return pack(COUNTER, start, current, previous, depth, expires), now, refusal(op)
      end
    end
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
    admitted = current + use + carried(algorithm, previous, start + period - now, period) <= count
    if admitted and op == TAKE then current, changed = current + use, true end
  end

  if not changed then
    return pack(COUNTER, start, current, previous, depth, expires), now, admitted
  end
  local windows = current > count and ceil(current / count) or 1
  local life_us = start + period * (windows + 1) - now
  return keep(key, start, current, previous, depth, expires, life_us, 0), now, admitted
end

-- The day on which a year begins, counted from 1970. There were 477 leap days before that.
local function new_year(year)
  local past = year - 1
  return (year - 1970) * 365 + floor(past / 4) - floor(past / 100) + floor(past / 400) - 477
end

-- When the month that holds `at` starts and ends. Mostly it is the one that was asked for last.
local known_start, known_end = 0, 0
local function month_of(at)
  if at >= known_start and at < known_end then return known_start, known_end end
  local day = floor(at / DAY)
  local year = 1970 + floor(day / 365)
  while new_year(year) > day do year = year - 1 end
  local first = new_year(year)
  local february = new_year(year + 1) - first - 337
  for _, days in ipairs({31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}) do
    known_start, known_end = first * DAY, (first + days) * DAY
    first = first + days
    if day < first then break end
  end
  return known_start, known_end
end

-- The counts that a month which holds `at` leaves to the one that begins at `start`.
local function turn_month(current, previous, at, start)
  if at >= start then return current, previous end
  return 0, select(2, month_of(at)) == start and current or 0
end

local function book_month(current, previous, use, at, start)
  if at >= start then return max(current + use, 0), previous end
  if select(2, month_of(at)) == start then previous = max(previous + use, 0) end
  return current, previous
end

local function month(key, stored, tail, op, _, flags, count, _, depth, use, age)
  local at, current, previous, expires, changed = 0, 0, 0, 0, false
  if stored then at, current, previous, _, expires = read(COUNTER, stored) end
  local now = max(clock, at)
  local start, finish = month_of(now)
  if stored then current, previous = turn_month(current, previous, at, start) end
  if not stored or flags > 0 then
    local earlier, earlier_age, seed_a, seed_b, seed_age = read(TAIL, calls, tail)
    if (not stored or flags >= RESEED) and (seed_a > 0 or seed_b > 0) then
      seed_a, seed_b = turn_month(seed_a, seed_b, now - seed_age, start)
      current, previous, changed = max(current, seed_a), max(previous, seed_b), true
    end
    if flags % RESEED == HAS_EARLIER and not repeated then
      current, previous = book_month(current, previous, earlier, now - earlier_age, start)
      changed = true
    end
  end

  local admitted
  if op == ADD then
    current, previous = book_month(current, previous, use, now - age, start)
    changed = changed or use ~= 0
  elseif op == REFUND then
    current, previous = book_month(current, previous, -use, age, start)
    changed = true
  else
    admitted = current + use <= count
    if admitted and op == TAKE then current, changed = current + use, true end
  end

  if not changed then
    return pack(COUNTER, start, current, previous, depth, expires), now, admitted
  end
  local life_us = finish + 31 * DAY - now -- No month is longer.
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

-- Removes up to `use` of the times near `stamp`, the nearest first, and returns how many. The first
-- `expired` times do not count.
local function remove_near(key, length, expired, stamp, use)
  local left = use
  while left > 0 and length > expired do
    local before = logged_time(key, -1) <= stamp and length or count_expired(key, length, stamp)
    local nearest = before > expired and logged_time(key, before - 1) or LONG_FULL
    if before < length and logged_time(key, before) - stamp < stamp - nearest then
      nearest = logged_time(key, before)
    end
    if math.abs(nearest - stamp) > STAMP_TOLERANCE then break end
    local gone = call('LREM', key, -left, string.format('%d', nearest))
    if gone == 0 then break end
    left, length = left - gone, length - gone
  end
  return use - left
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
      length = length - remove_near(key, length + expired, expired, stamp, use)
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

-- Makes an absent counter a copy of its former one, if that counts the same way. Returns its value.
local function inherit(key, former, algorithm, period, depth)
  local stored = call('MGET', former)[1]
  if algorithm == SLIDING_LOG then
    local length = (stored or call('LLEN', key) > 0) and 0 or call('LLEN', former)
    for i = 0, length - 1 do call('RPUSH', key, call('LINDEX', former, i)) end
    if length > 0 then call('EXPIRE', key, (ttl(logged_time(key, -1) + period - clock + 2e6))) end
    return nil
  end
  if not stored or #stored ~= COUNTER_BYTES then return nil end
  local at, a, b, old_depth, expires = read(COUNTER, stored)
  local alike = b == period
  if algorithm > LEAKY_BUCKET then alike = at % period == 0 end
  if not alike or old_depth ~= depth then return nil end
  return keep(key, at, a, b, depth, 0, max(expires - clock, 0), 0)
end

local keys, total, fetched = KEYS, #calls / CALL_BYTES, nil
if serial then
  fetched = call('MGET', unpack(keys))
  repeated = (tonumber(fetched[#keys]) or 0) >= tonumber(serial)
  -- This write comes first, for Redis lets a script that has written finish when memory is full.
  if not repeated then call('SETEX', keys[#keys], RECEIPT_TTL_S, serial) end
end

local algorithms = {[0] = bucket, bucket, window, log, window, month}
local counters, notes, last_former = {}, {}, total
-- A list of takes is gone through as peeks, and if all admit, once more as it is.
local list_first, list_notes, list_admits, taken_to = nil, 0, true, 0
local i = 1
while i <= total do
  local op, algorithm, flags, count, period, depth, use, age, tail =
    read(HEAD, calls, (i - 1) * CALL_BYTES + 1)
  if repeated then op, use = ADD, 0 end
  local key, stored, with_next = keys[i], nil, false
  if fetched then stored = fetched[i] else stored = call('MGET', key)[1] end -- GET fails on a list.
  keeps_use = flags >= KEEPS_USE
  if keeps_use then flags = flags - KEEPS_USE end
  if flags >= WITH_NEXT then
    if i > taken_to then
      if flags >= INHERITS then
        last_former = last_former + 1
        stored = stored or inherit(key, keys[last_former], algorithm, period, depth)
      end
      with_next = flags % INHERITS >= WITH_NEXT and i < total
      if with_next and not list_first then list_first, list_notes, list_admits = i, #notes, true end
    end
    flags = flags % WITH_NEXT
  end
  if list_first then op = PEEK end
  if stored and #stored ~= COUNTER_BYTES and algorithm ~= SLIDING_LOG then stored = nil end
  local counter, now, admitted, wait =
    algorithms[algorithm](key, stored, tail, op, algorithm, flags, count, period, depth, use, age)
  counters[i] = counter
  if admitted ~= nil or now ~= clock then
    notes[#notes + 1] = pack(NOTE, i - 1, admitted and (list_first and 2 or 1) or 0, now, wait or 0)
  end
  if list_first then
    list_admits = list_admits and admitted
    if not with_next then
      if list_admits then
        for note = #notes, list_notes + 1, -1 do notes[note] = nil end
        taken_to, i = i, list_first - 1
      end
      list_first = nil
    end
  end
  i = i + 1
end
return {clock, table.concat(counters), table.concat(notes)}
