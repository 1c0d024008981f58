-- The clusters of which the ledger holds only some accounts.
CREATE OR REPLACE VIEW partial_clusters AS
SELECT cluster FROM cluster_settings WHERE notEmpty(accounts)
UNION DISTINCT
SELECT CAST(cluster AS String) FROM scrape_marks FINAL WHERE succeeded AND notEmpty(accounts);

{{/* The seconds that a row c with since and until has in common with a period p. */ -}}
{{define "overlap"}}(toInt64(least(ifNull(c.until, p.until), p.until)) - toInt64(greatest(c.since, p.since))){{end -}}

-- What was installed on average in each period. `covered` says that snapshots
-- tell it for all of the period.
CREATE OR REPLACE VIEW mean_capacity AS
SELECT period, cluster, gpu_model, cpus, gpus, rgu, max(known = 1) OVER (PARTITION BY period, cluster) AS covered
FROM (
    WITH {{template "overlap"}} AS seconds
    SELECT
        p.period AS period,
        c.cluster AS cluster,
        c.gpu_model AS gpu_model,
        sum(c.cpus * seconds) / any(p.period_seconds) AS cpus,
        sum(c.gpus * seconds) / any(p.period_seconds) AS gpus,
        if(max(c.rgu IS NULL), NULL, sum(c.rgu * seconds) / any(p.period_seconds)) AS rgu,
        sumIf(seconds, c.gpu_model = '') / any(p.period_seconds) AS known
    FROM periods({{byPeriod}}) AS p
    CROSS JOIN (SELECT * FROM capacity WHERE since < {{zonedTo}} AND ifNull(until > {{zonedFrom}}, true)) AS c
    WHERE seconds > 0
    GROUP BY period, cluster, gpu_model
);

-- The cores that each group brought to each cluster, and what an hour on them is worth.
CREATE OR REPLACE VIEW contributions AS
SELECT
    cluster,
    r.`group` AS `group`,
    toDateTime(r.since, 'UTC') AS since,
    {{openEnd "r.until"}} AS until,
    r.cores AS cores,
    r.scaling AS scaling,
    nullIf(r.`limit`, 0) AS core_limit
FROM {{lookup "contributions" "since UInt32, until UInt32, `group` String, cores UInt32, scaling Float64, `limit` UInt32"}};

-- Each group's mean share in each period, over some clusters or, given [], all.
CREATE OR REPLACE VIEW group_shares AS
WITH
    stakes AS (SELECT * FROM contributions WHERE empty({clusters:Array(String)}) OR has({clusters:Array(String)}, cluster)),
    (SELECT arraySort(groupUniqArrayArray([since, ifNull(until, {{zonedTo}})])) FROM stakes) AS edges,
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
    {{template "overlap"}} AS seconds
SELECT
    p.period AS period,
    c.`group` AS `group`,
    sum(c.cores * seconds) / any(p.period_seconds) AS contributed_cores,
    sum(c.share * seconds) / any(p.period_seconds) AS share,
    sum(c.share_line * seconds) / any(p.period_seconds) AS share_line,
    sum(c.core_limit * seconds) / sumIf(seconds, c.core_limit IS NOT NULL) AS core_limit
FROM periods({{byPeriod}}) AS p
CROSS JOIN stretches AS c
WHERE seconds > 0
GROUP BY period, `group`;
