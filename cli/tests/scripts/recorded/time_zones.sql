-- A TIMESTAMP is an instant, shown on the session's clocks. A DATETIME has no zone.
SET time_zone = 'America/New_York';
SELECT id, dt, ts6, HOUR(ts6), DATE(ts6), CONCAT(ts6) FROM types.times WHERE id < 5 ORDER BY id;
> id | dt | ts6 | HOUR(ts6) | DATE(ts6) | CONCAT(ts6)
> 1 | 0001-01-01 00:00:00 | 1969-12-31 19:00:01.000001 | 19 | 1969-12-31 | 1969-12-31 19:00:01.000001
> 2 | 9999-12-31 23:59:59 | 2038-01-18 22:14:07.999999 | 22 | 2038-01-18 | 2038-01-18 22:14:07.999999
> 3 | 2024-03-10 02:30:00 | 2024-03-10 01:59:59.999999 | 1 | 2024-03-10 | 2024-03-10 01:59:59.999999
> 4 | 2024-11-03 01:30:00 | 2024-11-03 01:30:00.000000 | 1 | 2024-11-03 | 2024-11-03 01:30:00.000000
SELECT id FROM types.times WHERE ts = dt;
> id
> 4

-- The clocks skip 02:30 in March, and show 01:30 twice in November.
SELECT id FROM types.times WHERE ts > '2024-03-10 02:30:00' ORDER BY id;
> id
> 2
> 3
> 4
SELECT id FROM types.times WHERE ts = '2024-11-03 01:30:00' AND ts6 = '2024-11-03 01:30:00' AND ts < ts6;
> id
> 4
SELECT id FROM types.times WHERE ts = '2024-03-10 08:00:00+01:00';
> id
> 3

-- A time that the clocks show once is an instant, which a key can find.
SET access_path = 'index';
EXPLAIN SELECT id FROM types.times WHERE ts >= '2024-06-01';
> ScanExec: types.times, covering index ts, key ranges: 1
> pushed filter (exact): ts >= '2024-06-01 00:00:00'
> pushed columns (complete): id
EXPLAIN SELECT id FROM types.times WHERE ts >= '2024-11-03 01:30:00';
> ScanExec: types.times, covering index ts, key ranges: all
> declined filter: CAST(ts AS Timestamp(µs)) >= '2024-11-03 01:30:00' (TiKV's cast from Timestamp(µs, "America/New_York") to Timestamp(µs) differs)
> pushed columns (complete): id, ts
EXPLAIN SELECT id FROM parts.by_epoch WHERE ts >= '2023-12-31 19:00:00';
> ScanExec: parts.by_epoch, coprocessor, partitions: 1 of 2, key ranges: all
> pushed filter (exact): ts >= '2023-12-31 19:00:00'
> pushed columns (complete): id

SET time_zone = '+5:30';
SELECT ts FROM types.times WHERE id = 1;
> ts
> 1970-01-01 05:30:01
SELECT NOW() - INTERVAL 330 MINUTE = UTC_TIMESTAMP() AS ahead;
> ahead
> 1
SET time_zone = 'Mars/Olympus';
> Invalid: 'Mars/Olympus' is not a time zone; give one such as 'Europe/Paris' or '+05:30'
SET time_zone = DEFAULT;
SELECT ts FROM types.times WHERE id = 1;
> ts
> 1970-01-01 00:00:01
