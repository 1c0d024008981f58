WITH
    -- Unlike NULL, NaN spoils every sum that it is in, and so every share.
    stakes AS (
        SELECT * REPLACE ifNull(toFloat64(cores), nan) AS cores FROM contributions
        WHERE empty(${clusters}) OR has(${clusters}, cluster)
    ),
    (SELECT arraySort(groupUniqArrayArray([since, ifNull(until, ${to})])) FROM stakes) AS edges,
    -- No stake changes within a stretch.
    stretches AS (
        SELECT
            s.`group` AS `group`,
            edge.1 AS since,
            edge.2 AS until,
            sum(s.cores) AS cores,
            sum(s.core_limit) AS core_limit,
            sum(s.cores * s.scaling) / nullIf(sum(sum(s.cores * s.scaling)) OVER (PARTITION BY since), 0) AS share,
            share * sum(sum(s.cores)) OVER (PARTITION BY since) AS share_line
        FROM stakes AS s
        ARRAY JOIN arrayZip(arrayPopBack(edges), arrayPopFront(edges)) AS edge
        WHERE s.since <= edge.1 AND ifNull(s.until > edge.1, true)
        GROUP BY `group`, since, until
    ),
    toInt64(least(c.until, p.until)) - toInt64(greatest(c.since, p.since)) AS seconds
SELECT
    p.period AS period,
    c.`group` AS `group`,
    ifNotFinite(sum(c.cores * seconds) / any(p.period_seconds), NULL) AS contributed_cores,
    ifNotFinite(sum(c.share * seconds) / any(p.period_seconds), NULL) AS share,
    ifNotFinite(sum(c.share_line * seconds) / any(p.period_seconds), NULL) AS share_line,
    sum(c.core_limit * seconds) / sumIf(seconds, c.core_limit IS NOT NULL) AS core_limit
FROM ${periods} AS p
CROSS JOIN stretches AS c
WHERE seconds > 0
GROUP BY period, `group`
