-- Each number of each policy, from the snapshots and the site file. It covers the
-- runs that fit each of partitions, qos, account, user and gpu_type that is not empty.
CREATE OR REPLACE VIEW caps AS
SELECT
    cluster,
    toDateTime(r.since, 'UTC') AS since,
    {{openEnd "r.until"}} AS until,
    r.policy AS policy,
    arrayFilter(name -> name != '', splitByChar(',', r.partitions)) AS partitions,
    r.qos AS qos,
    r.account AS account,
    r.user AS user,
    r.per AS per,
    r.resource AS resource,
    r.gpu_type AS gpu_type,
    r.cap AS cap
FROM {{lookup "caps" "since UInt32, until UInt32, policy String, partitions String, qos String, account String, user String, per String, resource String, gpu_type String, cap Float64"}};

-- Each user against each cap that covered any of their runs in [from, to).
CREATE OR REPLACE VIEW limits AS
WITH
    in_force AS (
        SELECT *, toUInt32(greatest(since, {{from}})) AS low, toUInt32(least(ifNull(until, {{to}}), {{to}})) AS high
        FROM caps WHERE low < high
    ),
    -- A scheduler takes a few minutes to end a job at its limit, which is no breach.
    if(r.time_limit > 0 AND r.elapsed BETWEEN r.time_limit AND r.time_limit + 300, r.time_limit, r.elapsed) AS allowed_seconds,
    -- Runs meet the caps in bundles, as arrays.
    bundles AS (
        SELECT
            r.cluster AS cluster, r.user AS user, r.account AS account, r.partition AS partition, r.qos AS qos, r.gpu_type AS gpu_type,
            groupArray(toUInt32(r.submit_time)) AS submits,
            groupArray(toUInt32(if(r.start_time = 0, r.until, r.start_time))) AS starts,
            groupArray(toUInt32(r.until)) AS ends,
            groupArray(toUInt32(allowed_seconds)) AS seconds,
            groupArray(greatest(r.range_tasks, 1)) AS tasks,
            groupArray(ifNull(r.cpus, 0)) AS cpus,
            groupArray(ifNull(r.gpus, 0)) AS gpus,
            groupArray(toUInt32(ifNull(r.mem_mib, 0))) AS mem_mib,
            groupArray(ifNull(r.node_count, 0)) AS nodes,
            groupArray(toUInt32(ifNull(r.billing, 0))) AS billing,
            map('cpus', countIf(r.cpus IS NULL), 'gpus', countIf(r.gpus IS NULL), 'mem_mib', countIf(r.mem_mib IS NULL),
                'nodes', countIf(r.node_count IS NULL), 'billing', countIf(r.ran AND r.billing IS NULL)) AS uncounted
        FROM runs_between({{between}}) AS r
        WHERE r.cluster GLOBAL IN (SELECT cluster FROM in_force)
        GROUP BY cluster, user, account, partition, qos, gpu_type
    ),
    covered AS (
        WITH
            multiIf(c.resource = 'seconds', b.seconds, c.resource = 'cpus', b.cpus, c.resource = 'gpus', b.gpus, c.resource = 'mem_mib', b.mem_mib,
                c.resource = 'nodes', b.nodes, c.resource = 'billing', b.billing, b.tasks) AS amounts,
            if(c.resource = 'submitted_jobs', b.submits, b.starts) AS begins,
            arrayMap(t -> least(greatest(t, c.low), c.high), begins) AS lows,
            arrayMap(t -> least(greatest(t, c.low), c.high), b.ends) AS highs,
            -- A cap on one job binds those that start under it.
            arrayMap((amount, begin, low, high) -> toInt64(amount * (high > low AND (c.per = 'user' OR begin >= toUInt32(c.since)))),
                amounts, begins, lows, highs) AS held
        SELECT
            b.cluster AS cluster, c.policy AS policy, b.user AS user, c.per AS per, c.resource AS resource, c.gpu_type AS gpu_type,
            c.cap AS cap, c.low AS low, c.high AS high,
            sum(b.uncounted[c.resource]) AS uncounted_jobs,
            groupArrayArray(held) AS all_held, groupArrayArray(lows) AS all_lows, groupArrayArray(highs) AS all_highs
        FROM (SELECT *, arrayJoin(arrayDistinct([CAST(user AS String), ''])) AS cap_user FROM bundles) AS b
        JOIN in_force AS c ON c.cluster = b.cluster AND c.user = b.cap_user
            AND (empty(c.partitions) OR has(c.partitions, b.partition))
            AND c.qos IN ('', b.qos) AND c.account IN ('', b.account) AND c.gpu_type IN ('', b.gpu_type)
        GROUP BY cluster, policy, user, per, resource, gpu_type, cap, low, high
    ),
    -- What a user has at once is a level that steps at each start and end.
    stepped AS (
        SELECT *, arrayReduce('sumMap', [if(per = 'user', arrayConcat(all_lows, all_highs), [])],
            [if(per = 'user', arrayConcat(all_held, arrayMap(amount -> -amount, all_held)), [])]) AS steps
        FROM covered
    ),
    if(per = 'user', arrayCumSum(steps.2), all_held) AS levels,
    if(per = 'user', steps.1, all_lows) AS level_from,
    if(per = 'user', arrayShiftLeft(steps.1, 1, high), all_highs) AS level_to,
    arrayMap(level -> level > cap, levels) AS over
SELECT
    cluster, policy, user, per,
    if(gpu_type = '', resource, concat(resource, ':', gpu_type)) AS capped,
    toDateTime(low, 'UTC') AS since,
    toDateTime(high, 'UTC') AS until,
    cap,
    arrayMax(levels) AS peak,
    arraySum((level, t0, t1) -> (level >= cap) * (t1 - t0), levels, level_from, level_to) AS seconds_at_cap,
    arraySum((is_over, t0, t1) -> is_over * (t1 - t0), over, level_from, level_to) AS seconds_over_cap,
    if(per = 'user', arrayCount((is_over, was_over) -> is_over > was_over, over, arrayShiftRight(over, 1)), arraySum(over)) AS breaches,
    if(breaches = 0, NULL, toDateTime(arrayMin(arrayFilter((t, is_over) -> is_over, level_from, over)), 'UTC')) AS first_breach,
    uncounted_jobs
FROM stepped
WHERE peak > 0 OR uncounted_jobs > 0;
