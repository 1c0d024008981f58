WITH
    in_force AS (
        SELECT *, toUInt32(greatest(since, ${from})) AS low, toUInt32(least(ifNull(until, ${to}), ${to})) AS high
        FROM caps WHERE low < high
    ),
    -- Each bundle once for each cap that covers it. The first array of `held` counts jobs.
    covered AS (
        SELECT
            b.cluster AS cluster, c.policy AS policy, b.user AS user, c.per AS per, c.resource AS resource,
            c.gpu_type AS gpu_type, c.cap AS cap, toUInt32(c.since) AS since, c.low AS low, c.high AS high,
            b.uncounted[c.resource] AS uncounted,
            b.held[indexOf(['seconds', 'cpus', 'gpus', 'mem_mib', 'nodes', 'billing'], c.resource) + 1] AS amounts,
            if(c.resource = 'submitted_jobs', b.submits, b.starts) AS begins,
            b.ends AS ends
        FROM (SELECT *, arrayJoin(arrayDistinct([CAST(user AS String), ''])) AS cap_user FROM ${bundles}) AS b
        JOIN in_force AS c ON c.cluster = b.cluster AND c.user = b.cap_user
            AND (empty(c.partitions) OR has(c.partitions, b.partition))
            AND c.qos IN ('', b.qos) AND c.account IN ('', b.account) AND c.gpu_type IN ('', b.gpu_type)
    ),
    -- What a user has at once is a level that steps at each start and end. A step is packed as
    -- time * 2^32 + 2^31 + change, to sort quickly. A cap per job binds the jobs that start under it.
    summed AS (
        WITH
            arrayMap(t -> least(greatest(t, low), high), begins) AS lows,
            arrayMap(t -> least(greatest(t, low), high), ends) AS highs,
            arrayResize(amounts, length(amounts) * (per = 'job')) AS job_amounts,
            arrayResize(lows, length(job_amounts)) AS job_lows,
            arrayMap((t0, t1, begin) -> (t1 - t0) * (begin >= since),
                job_lows, arrayResize(highs, length(job_amounts)), arrayResize(begins, length(job_amounts)))
                AS job_seconds,
            arrayMap((amount, seconds) -> amount > cap AND seconds > 0, job_amounts, job_seconds) AS job_over
        SELECT
            cluster, policy, user, per, resource, gpu_type, cap, low, high,
            sum(uncounted) AS uncounted_jobs,
            arraySort(groupArrayArrayIf(arrayConcat(
                arrayMap((t, amount) -> toUInt64(bitShiftLeft(toUInt64(t), 32) + 0x80000000 + amount), lows, amounts),
                arrayMap((t, amount) -> toUInt64(bitShiftLeft(toUInt64(t), 32) + 0x80000000 - amount), highs, amounts)
            ), per = 'user')) AS steps,
            max(arrayMax((amount, seconds) -> amount * (seconds > 0), job_amounts, job_seconds)) AS job_peak,
            sum(arraySum((amount, seconds) -> (amount >= cap) * seconds, job_amounts, job_seconds))
                AS job_seconds_at_cap,
            sum(arraySum((is_over, seconds) -> is_over * seconds, job_over, job_seconds)) AS job_seconds_over_cap,
            sum(arraySum(job_over)) AS job_breaches,
            minIf(arrayMin(arrayFilter((t, is_over) -> is_over, job_lows, job_over)), has(job_over, 1))
                AS job_first_breach
        FROM covered
        GROUP BY cluster, policy, user, per, resource, gpu_type, cap, low, high
    ),
    -- Of the steps at one time, only the last gives a level that lasts.
    stepped AS (
        WITH
            arrayMap(step -> toUInt32(bitShiftRight(step, 32)), steps) AS times,
            arrayMap((t0, t1) -> t1 - t0, times, arrayShiftLeft(times, 1, high)) AS lengths
        SELECT * EXCEPT (steps),
            arrayFilter((level, seconds) -> seconds > 0,
                arrayCumSum(step -> toInt64(toUInt32(step)) - 0x80000000, steps), lengths) AS levels,
            arrayFilter((t, seconds) -> seconds > 0, times, lengths) AS level_from,
            arrayFilter(seconds -> seconds > 0, lengths) AS level_seconds
        FROM summed
    ),
    arrayMap(level -> level > cap, levels) AS over
SELECT
    cluster, policy, user, per,
    if(gpu_type = '', resource, concat(resource, ':', gpu_type)) AS capped,
    toDateTime(low, 'UTC') AS since,
    toDateTime(high, 'UTC') AS until,
    cap,
    toInt64(job_peak) + arrayMax(levels) AS peak,
    job_seconds_at_cap + arraySum((level, seconds) -> (level >= cap) * seconds, levels, level_seconds)
        AS seconds_at_cap,
    job_seconds_over_cap + arraySum((is_over, seconds) -> is_over * seconds, over, level_seconds) AS seconds_over_cap,
    job_breaches + arrayCount((is_over, was_over) -> is_over > was_over, over, arrayShiftRight(over, 1)) AS breaches,
    if(breaches = 0, NULL, toDateTime(job_first_breach + level_from[indexOf(over, 1)], 'UTC')) AS first_breach,
    uncounted_jobs
FROM stepped
WHERE peak > 0 OR uncounted_jobs > 0
