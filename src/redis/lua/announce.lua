-- Tells every host something, through a stream of bounded length and life.
--
-- KEYS[1]  The stream.
-- ARGV     A field and its value, who tells it, and the stream's TTL in seconds.

redis.call('XADD', KEYS[1], 'MAXLEN', 1000, '*', ARGV[1], ARGV[2], 'by', ARGV[3])
return redis.call('EXPIRE', KEYS[1], ARGV[4])
