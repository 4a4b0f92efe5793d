-- Exchanges global bans and exemptions with one host. docs/storage.md describes the entries.
--
-- KEYS[1]  The log: a stream that holds the latest entry for each kind and prefix.
-- KEYS[2]  The index: a hash from a kind and prefix to its entry's id in the log.
-- KEYS[3]  This host's receipt: the serial number of its last call that read or wrote an entry.
-- ARGV[1]  This call's serial number.
-- ARGV[2]  The receipt that the host expects, and ARGV[3] 1 to renew it in any case.
-- ARGV[4]  The id from which to read, and ARGV[5] how many entries at most.
-- ARGV[6]  The id from which to look for entries that are no longer needed.
-- ARGV     From the seventh on, entries to merge.
-- Reply    The time in microseconds; the receipt before this call; 1 if it was renewed; the next
--          ids to read from and to look from; the entries read.

local RECEIPT_S, TOMBSTONE_US, NAME_BYTES = 120, 30 * 86400e6, 18
local log, index = KEYS[1], KEYS[2]

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local receipt = tonumber(redis.call('MGET', KEYS[3])[1]) or 0
local read_from, sweep_from, offered = ARGV[4], ARGV[6], #ARGV - 6

-- A fleet without global entries needs no keys, nor the right to the commands below.
if offered == 0 and not redis.call('HMGET', index, 'version')[1] then
  return {now, 0, 0, '0-0', '0-0', {}}
end

local function times_of(entry)
  return struct.unpack('<ddd', entry, NAME_BYTES + 1)
end

local function id_after(id)
  local ms, sequence = string.match(id, '(%d+)-(%d+)')
  return ms .. '-' .. (sequence + 1)
end

local function merge(entry)
  local name = string.sub(entry, 1, NAME_BYTES)
  local id = redis.call('HMGET', index, name)[1]
  local held = id and redis.call('XRANGE', log, id, id)[1]
  if held then
    local stamp, ends, keep = times_of(entry)
    local old_stamp, old_ends, old_keep = times_of(held[2][2])
    local lifts = ends == 0 and old_ends ~= 0
    if stamp < old_stamp or (stamp == old_stamp and not lifts) then return end
    keep = math.max(keep, old_keep == math.huge and now + TOMBSTONE_US or old_keep)
    entry = name .. struct.pack('<ddd', stamp, ends, keep) .. string.sub(entry, NAME_BYTES + 25)
  end
  redis.call('HSET', index, name, redis.call('XADD', log, '*', 'entry', entry))
  if held then redis.call('XDEL', log, id) end
end

if offered > 0 then redis.call('HSET', index, 'version', 1) end
for i = 7, #ARGV do merge(ARGV[i]) end

local entries = {}
for i, item in ipairs(redis.call('XRANGE', log, read_from, '+', 'COUNT', ARGV[5])) do
  entries[i], read_from = item[2][2], item[1]
end
if #entries > 0 then read_from = id_after(read_from) end

-- A receipt that shows a loss stays until the host has seen it, since this reply may be lost too.
-- A Redis that is out of memory refuses the write, and can still be read.
local renewed = receipt >= tonumber(ARGV[2]) and (offered > 0 or #entries > 0 or ARGV[3] == '1')
    and redis.pcall('SETEX', KEYS[3], RECEIPT_S, ARGV[1]).ok

-- Looking at twice as many as are added keeps the log within twice its needed size. Each deletion
-- earns a further look, so a burst of bans that has ended does not stay for hours.
local looks, further_looks = 16 + 2 * offered, 256
while looks > 0 do
  local items, deleted = redis.call('XRANGE', log, sweep_from, '+', 'COUNT', looks), 0
  for _, item in ipairs(items) do
    local _, _, keep = times_of(item[2][2])
    if keep <= now then
      redis.call('XDEL', log, item[1])
      redis.call('HDEL', index, string.sub(item[2][2], 1, NAME_BYTES))
      deleted = deleted + 1
    end
  end
  if #items < looks then
    sweep_from = '0-0'
    break
  end
  sweep_from = id_after(items[looks][1])
  looks = math.min(deleted, further_looks)
  further_looks = further_looks - looks
end

return {now, receipt, renewed and 1 or 0, read_from, sweep_from, entries}
