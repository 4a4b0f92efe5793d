-- Tells every host that a counter was cleared.
--
-- KEYS[1]  The stream of cleared counters.
-- ARGV     The counter's name, and the process that cleared it.

redis.call('XADD', KEYS[1], 'MAXLEN', 1000, '*', 'name', ARGV[1], 'by', ARGV[2])
return redis.call('EXPIRE', KEYS[1], 600)
