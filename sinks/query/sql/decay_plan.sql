-- What fair share at some instants depends on, by the settings in force at the last of them or else by Slurm's
-- defaults. Nothing changes between two cuts. The first lies 30 half-lives back, where usage is down to a billionth.
WITH
    arraySort(CAST(${instants} AS Array(UInt32))) AS instants,
    assumeNotNull((
        SELECT if(any(timezone) = '', 'UTC', any(timezone)) FROM cluster_settings WHERE cluster = ${cluster}
    )) AS zone,
    (SELECT groupUniqArray(toUInt32(since)) FROM qos WHERE cluster = ${cluster}) AS qos_changes
SELECT (
    algorithm, half_life, dampening, instants, resets, next_resets,
    CAST(arraySort(arrayDistinct(arrayFilter(t -> t >= horizon AND t <= instants[-1],
        arrayConcat([horizon], instants, resets, qos_changes)))) AS Array(Int64))
)
FROM (
    SELECT *,
        toUInt32(greatest(if(half_life = 0, 0, toInt64(instants[1]) - 30 * half_life), resets[1])) AS horizon,
        arrayMap(${last_reset}, arrayMap(t -> t + reset_days * 86400 + 7200, resets)) AS next_resets
    FROM (
        SELECT *, arrayMap(${last_reset}, instants) AS resets
        FROM (
            SELECT
                ifNull(anyOrNull(s.algorithm), 'fair_tree') AS algorithm,
                ifNull(anyOrNull(s.half_life), 604800) AS half_life,
                ifNull(anyOrNull(s.dampening), 1) AS dampening,
                transform(any(s.reset_period),
                    ['daily', 'weekly', 'monthly', 'quarterly', 'yearly'], [1, 7, 31, 92, 366], 0) AS reset_days
            FROM priority_settings AS s
            WHERE s.cluster = ${cluster} AND s.since <= instants[-1] AND ifNull(s.until > instants[-1], true)
        )
    )
)
