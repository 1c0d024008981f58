WITH
    in_force AS (
        SELECT *,
            toUInt32(greatest(since, ${from})) AS low, toUInt32(least(ifNull(until, ${to}), ${to})) AS high,
            arrayJoin(arrayPushFront(subaccounts, account)) AS bound_account
        FROM caps WHERE low < high
    ),
    -- Each bundle once for each cap that binds it. The first array of `held` counts jobs.
    bound AS (
        WITH
            c.resource = 'nodes' AND c.per != 'job' AS counts_hosts,
            b.held[indexOf(['seconds', 'cpus', 'gpus', 'mem_mib', 'nodes', 'billing'], c.resource) + 1] AS held_amounts,
            -- A run with several types of GPU counts for each with the number that it held of it.
            arrayFirst(tres -> startsWith(tres, concat('gres/gpu:', c.gpu_type, '=')), splitByChar(',', b.mixed_gpus))
                AS typed_tres,
            toUInt32OrZero(splitByChar('=', typed_tres)[2]) AS typed_gpus
        SELECT
            b.cluster AS cluster, c.policy AS policy, c.setting AS setting,
            if(c.per IN ('job', 'user'), CAST(b.user AS String), '') AS user,
            if(c.account = '' AND c.per = 'account', CAST(b.account AS String), c.account) AS account,
            c.per AS per, c.resource AS resource, c.gpu_type AS gpu_type, c.cap AS cap,
            toUInt32(c.since) AS since, c.low AS low, c.high AS high,
            b.uncounted[if(counts_hosts, 'hosts', c.resource)] AS uncounted,
            multiIf(
                counts_hosts, arrayMap(amount -> toUInt32(0), held_amounts),
                c.resource = 'seconds', arrayMap(
                    (ran, asked) -> if(asked > 0 AND ran BETWEEN asked AND toUInt64(asked) + c.overrun, asked, ran),
                    held_amounts, b.time_limits),
                c.gpu_type != '' AND b.mixed_gpus != '', arrayMap(amount -> typed_gpus, held_amounts),
                held_amounts) AS amounts,
            arrayResize(b.hosts, length(b.hosts) * counts_hosts) AS hosts,
            if(c.resource = 'submitted_jobs', b.submits, b.starts) AS begins,
            b.ends AS ends
        FROM (
            SELECT *, arrayJoin(arrayDistinct(
                [(CAST(account AS String), CAST(user AS String)), (CAST(account AS String), ''), ('', '')])) AS owner
            FROM ${bundles}
        ) AS b
        JOIN in_force AS c ON c.cluster = b.cluster AND c.bound_account = b.owner.1 AND c.user = b.owner.2
            AND (c.gpu_type IN ('', b.gpu_type) OR position(b.mixed_gpus, concat('gres/gpu:', c.gpu_type, '=')) > 0)
            AND if(c.qos = '',
                (empty(c.partitions) OR has(c.partitions, b.partition))
                    AND NOT has(c.except_partitions, b.partition) AND NOT has(c.except_qos, b.qos),
                has(c.partitions, b.partition) AND NOT has(c.except_qos, b.qos)
                    OR c.qos = b.qos AND NOT has(c.except_partitions, b.partition))
    ),
    -- A cap per job binds the jobs that start under it. Any other limits a level, which steps at each start and end.
    -- To sort quickly, a step is one number: time * 2^32 + is_new * 2^31 + 2^30 + change. is_new marks the start
    -- of a run that adds something while the cap is in force.
    summed AS (
        WITH
            arrayMap(t -> least(greatest(t, low), high), begins) AS lows,
            arrayMap(t -> least(greatest(t, low), high), ends) AS highs,
            arrayMap((t0, t1, begin) -> toUInt32((t1 - t0) * (begin >= since)), lows, highs, begins) AS bound_seconds,
            (t, is_new, change) -> toUInt64(bitShiftLeft(toUInt64(t), 32) + is_new * 0x80000000 + 0x40000000 + change)
                AS step_at,
            arrayResize(amounts, length(amounts) * (per = 'job')) AS job_amounts,
            arrayResize(lows, length(job_amounts)) AS job_lows,
            arrayResize(bound_seconds, length(job_amounts)) AS job_seconds,
            arrayMap((amount, seconds) -> amount > cap AND seconds > 0, job_amounts, job_seconds) AS job_over,
            arrayResize(lows, length(hosts)) AS host_lows
        SELECT
            cluster, policy, setting, user, account, per, resource, gpu_type, cap, low, high,
            sum(uncounted) AS uncounted_jobs,
            groupArrayArrayIf(arrayConcat(
                arrayMap((t, amount, seconds) -> step_at(t, amount > 0 AND seconds > 0, least(amount, 0x3fffffff)),
                    lows, amounts, bound_seconds),
                arrayMap((t, amount) -> step_at(t, 0, -toInt64(least(amount, 0x3fffffff))), highs, amounts)
            ), per != 'job' AND empty(hosts)) AS amount_steps,
            arraySort(groupArrayArray(arrayFlatten(arrayMap(
                (names, t0, t1, seconds) -> arrayConcat(
                    arrayMap(host -> (host, step_at(t0, seconds > 0, 1)), names),
                    arrayMap(host -> (host, step_at(t1, 0, -1)), names)),
                hosts, host_lows, arrayResize(highs, length(hosts)), arrayResize(bound_seconds, length(hosts))
            )))) AS host_steps,
            max(arrayMax((amount, seconds) -> amount * (seconds > 0), job_amounts, job_seconds)) AS job_peak,
            sum(arraySum((amount, seconds) -> (amount >= cap AND amount > 0) * seconds, job_amounts, job_seconds))
                AS job_seconds_at_cap,
            sum(arraySum((is_over, seconds) -> is_over * seconds, job_over, job_seconds)) AS job_seconds_over_cap,
            sum(arraySum(job_over)) AS job_breaches,
            minIf(arrayMin(arrayFilter((t, is_over) -> is_over, job_lows, job_over)), has(job_over, 1))
                AS job_first_breach
        FROM bound
        GROUP BY cluster, policy, setting, user, account, per, resource, gpu_type, cap, low, high
    ),
    stepped AS (
        WITH
            step -> toInt64(bitAnd(step, 0x7fffffff)) - 0x40000000 AS change_of,
            -- Nodes count once however many jobs they hold, so only the first start and the last end on each are kept.
            arrayFilter((step, jobs) -> jobs = (change_of(step) > 0),
                host_steps.2, arrayCumSum(step -> change_of(step), host_steps.2)) AS node_steps,
            arraySort(arrayConcat(amount_steps, node_steps)) AS steps,
            arrayMap(step -> toUInt32(bitShiftRight(step, 32)), steps) AS times,
            arrayMap((t0, t1) -> t1 - t0, times, arrayShiftLeft(times, 1, high)) AS lengths
        -- Of the steps at one time, only the last gives a level that lasts. It is new if any of them is.
        SELECT * EXCEPT (amount_steps, host_steps),
            arrayFilter((level, seconds) -> seconds > 0, arrayCumSum(step -> change_of(step), steps), lengths)
                AS levels,
            arrayFilter((is_new, seconds) -> seconds > 0, arrayMap(step -> bitTest(step, 31), steps), lengths)
                AS level_is_new,
            arrayFilter((t, seconds) -> seconds > 0, times, lengths) AS level_from,
            arrayFilter(seconds -> seconds > 0, lengths) AS level_seconds
        FROM summed
    ),
    arrayMap(level -> level > cap, levels) AS over,
    -- A stretch over the cap is a breach once a run starts in it. Runs from before the cap are left to finish.
    arrayMap((is_over, is_new) -> is_over AND is_new, over, level_is_new) AS offends,
    arrayCumSum((is_over, was_over) -> is_over > was_over, over, arrayShiftRight(over, 1)) AS stretches
SELECT
    cluster, policy, setting, user, account, per,
    if(gpu_type = '', resource, concat(resource, ':', gpu_type)) AS capped,
    toDateTime(low, 'UTC') AS since,
    toDateTime(high, 'UTC') AS until,
    cap,
    toInt64(job_peak) + arrayMax(levels) AS peak,
    job_seconds_at_cap + arraySum((level, seconds) -> (level >= cap AND level > 0) * seconds, levels, level_seconds)
        AS seconds_at_cap,
    job_seconds_over_cap + arraySum((is_over, seconds) -> is_over * seconds, over, level_seconds) AS seconds_over_cap,
    job_breaches + length(arrayCompact(arrayFilter((stretch, counts) -> counts, stretches, offends))) AS breaches,
    if(breaches = 0, NULL, toDateTime(job_first_breach + level_from[indexOf(offends, 1)], 'UTC')) AS first_breach,
    uncounted_jobs
FROM stepped
WHERE peak > 0 OR uncounted_jobs > 0
