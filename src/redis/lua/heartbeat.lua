-- Says that a host is alive, and counts those that are.
--
-- KEYS[1]  The hosts, scored by the time of their last heartbeat in milliseconds.
-- ARGV[1]  This host.
-- Reply    The time; the number of live hosts; this host's last heartbeat before now, or 0.

local LIVE_MS, KEPT_MS = 3000, 60000

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
local before = tonumber(redis.call('ZSCORE', KEYS[1], ARGV[1])) or 0
-- ZADD is the first write, so that a Redis that is out of memory refuses the heartbeat.
redis.call('ZADD', KEYS[1], now, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - KEPT_MS)
redis.call('PEXPIRE', KEYS[1], KEPT_MS)
-- The upper bound leaves out hosts that died just before Redis's clock was set back.
return {now, redis.call('ZCOUNT', KEYS[1], now - LIVE_MS, now + LIVE_MS), before}
