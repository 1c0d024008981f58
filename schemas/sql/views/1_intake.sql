CREATE OR REPLACE VIEW last_scrapes AS
SELECT cluster, toDateTime(intDiv(max(at_ms), 1000), 'UTC') AS scraped
FROM scrape_marks FINAL
WHERE succeeded
GROUP BY cluster;

-- The time for which the ledger has all of a cluster's runs: from the first to the last instant that its files
-- prove, and from the start of its finished backfill to its last scrape. The two are one row unless there is a hole
-- between them. The future is never covered, nor is recent time where the scraper cannot see the runs that are open.
CREATE OR REPLACE VIEW coverage AS
WITH (
    -- A scraper of format 1 did not say where its backfill started. It fetched the runs that ended after that start,
    -- so the earliest end among them is no earlier.
    SELECT minMap(map(CAST(cluster AS String), toUInt32(proven_until)))
    FROM runs
    -- The first condition is a constant, which spares planning a read of every part.
    WHERE (SELECT count() FROM scrape_marks WHERE succeeded AND covered_from = 0) > 0 AND ended AND change = 0
        AND cluster GLOBAL IN (SELECT cluster FROM scrape_marks FINAL WHERE succeeded AND covered_from = 0)
) AS first_ends
SELECT cluster, toDateTime(span.1, 'UTC') AS since, toDateTime(span.2, 'UTC') AS until
FROM (
    SELECT CAST(cluster AS String) AS cluster, arraySort(groupArray((low, least(high, toUInt32(now()))))) AS s
    FROM (
        SELECT cluster, toUInt32(min(since)) AS low, toUInt32(max(until)) AS high
        FROM file_spans FINAL
        GROUP BY cluster
        UNION ALL
        SELECT
            cluster,
            if(covered_from = 0 AND backfill_left = 0, first_ends[CAST(cluster AS String)], toUInt32(covered_from)),
            toUInt32(intDiv(at_ms, 1000) - least(uncovered_seconds, intDiv(at_ms, 1000)))
        FROM scrape_marks FINAL
        WHERE succeeded
    )
    WHERE low > 0 AND low < least(high, toUInt32(now()))
    GROUP BY cluster
)
ARRAY JOIN if(s[-1].1 <= s[1].2, [(s[1].1, greatest(s[1].2, s[-1].2))], s) AS span;

-- Every change that a command made. `cluster` lists those that it touches.
CREATE OR REPLACE VIEW history AS
SELECT
    r.number AS change,
    toDateTime(r.at, 'UTC') AS at,
    r.kind AS kind,
    nullIf(arrayStringConcat(r.clusters, ', '), '') AS cluster,
    r.source AS source,
    r.undone AS undone,
    r.login AS login
FROM {{lookup "changes" "number UInt64, at UInt32, kind String, clusters Array(String), source String, undone Bool"
    "login String"}};

-- Each record that could not be read, once. It is mended, and so left out, once a later import or scrape has stored
-- its run, or that of its neighbour in the file, since a damaged record may name no run or the wrong one.
CREATE OR REPLACE VIEW rejects AS
SELECT j.cluster AS cluster, j.source AS source, j.line AS line, j.reason AS reason, j.record AS record,
    j.received AS received
FROM (
    SELECT *, arrayJoin([key_id, neighbor_id]) AS id
    FROM (SELECT * FROM rejected_records FINAL ORDER BY sequence DESC LIMIT 1 BY cluster, source, line, reason, record)
) AS j
LEFT JOIN (
    SELECT cluster, key_id, key_task, sequence, change
    FROM runs
    WHERE key_id GLOBAL IN (SELECT arrayJoin([key_id, neighbor_id]) AS id FROM rejected_records WHERE id != 0)
) AS stored ON stored.cluster = j.cluster AND stored.key_id = j.id
GROUP BY ALL
HAVING NOT max(stored.sequence > j.sequence AND (stored.change != j.change OR j.change = 0)
    AND (j.id = j.neighbor_id OR stored.key_task = j.key_task))
UNION ALL
SELECT r.cluster, 'stream SLUICE_RATES', r.revision, r.reason, '', toDateTime(r.received, 'UTC')
FROM {{lookup "set_aside" "cluster String, revision UInt64, reason String, received UInt32"}};

-- The weighted terms of a pending job's priority, each time that the scraper asked sprio.
CREATE OR REPLACE VIEW priorities AS
SELECT cluster, job_id, at, age, fair_share, partition, qos, total
FROM priority_terms FINAL;

-- The first job of the chain of resubmissions that each job is part of. Every job points to the one before it,
-- and each round doubles how far back it points.
CREATE OR REPLACE VIEW chains AS
WITH
    links AS (
        SELECT DISTINCT CAST(cluster AS String) AS cluster, job_id, resubmit_of
        FROM runs
        WHERE resubmit_of != 0 AND resubmit_of < job_id
    ),
    -- Each job once for itself and once for each job that follows it.
    numbered AS (
        SELECT
            cluster, mention.1 AS job_id, mention.2 AS follower,
            dense_rank() OVER (PARTITION BY cluster ORDER BY job_id) AS place
        FROM links AS l
        ARRAY JOIN [(l.job_id, l.job_id), (l.resubmit_of, l.job_id), (l.resubmit_of, l.resubmit_of)] AS mention
    ),
    pointers AS (
        SELECT cluster, arraySort(groupArray((follower, points_to))) AS jobs
        FROM (SELECT cluster, follower, min(place) AS points_to FROM numbered GROUP BY cluster, follower)
        GROUP BY cluster
    ),
    arrayFold((to, round) -> arrayReduceInRanges('any', arrayMap(i -> (i, 1), to), to), range(20), jobs.2) AS firsts
SELECT cluster, chain.1 AS job_id, chain.2 AS first_job_id
FROM pointers
ARRAY JOIN arrayZip(jobs.1, arrayReduceInRanges('any', arrayMap(i -> (i, 1), firsts), jobs.1)) AS chain;
