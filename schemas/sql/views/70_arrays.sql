-- The first job of the chain of resubmissions that each job is part of. Every job
-- points to the one before it, and each round doubles how far back it points.
CREATE OR REPLACE VIEW chains AS
WITH
    links AS (SELECT DISTINCT CAST(cluster AS String) AS cluster, job_id, resubmit_of FROM runs WHERE resubmit_of != 0 AND resubmit_of < job_id),
    -- Each job once for itself and once for each job that follows it.
    numbered AS (
        SELECT cluster, mention.1 AS job_id, mention.2 AS follower, dense_rank() OVER (PARTITION BY cluster ORDER BY job_id) AS place
        FROM links AS l
        ARRAY JOIN [(l.job_id, l.job_id), (l.resubmit_of, l.job_id), (l.resubmit_of, l.resubmit_of)] AS mention
    ),
    pointers AS (
        SELECT cluster, arraySort(groupArray((follower, points_to))) AS jobs
        FROM (SELECT cluster, follower, min(place) AS points_to FROM numbered GROUP BY cluster, follower)
        GROUP BY cluster
    )
SELECT cluster, chain.1 AS job_id, chain.2 AS first_job_id
FROM pointers
ARRAY JOIN arrayZip(jobs.1, arrayReduceInRanges('any',
    arrayMap(i -> (i, 1), arrayFold((to, round) -> arrayReduceInRanges('any', arrayMap(i -> (i, 1), to), to), range(20), jobs.2)), jobs.1)) AS chain;

-- The runs of arrays and chains that waited or ran in [from, to). A run is `lost` if
-- its task ran again, and `redone` if it follows a lost one. A resize is neither.
CREATE OR REPLACE VIEW array_runs AS
WITH
    members AS (
        SELECT
            r.*,
            if(r.array_id != 0, r.array_id, c.first_job_id) AS family,
            -- The user tells apart arrays whose ids wrapped round.
            cityHash64(family, r.task, cityHash64(r.cluster), cityHash64(r.user)) AS task_key,
            bitShiftLeft(toUInt64(r.submit_time), 32) + toUInt32(r.key_id + r.attempt) AS turn
        FROM (SELECT * FROM runs_between({{between}}) WHERE array_id != 0 OR format = {{format "OAR"}}) AS r
        LEFT JOIN chains AS c ON c.job_id = r.job_id AND c.cluster = r.cluster
        WHERE family != 0
    ),
    repeated AS (
        SELECT task_key, max(turn) AS last_turn, minIf(turn, state != 'RESIZING' AND start_time != 0) AS first_turn
        FROM members
        GROUP BY task_key HAVING count() > 1
    )
SELECT
    m.* EXCEPT (task_key, turn),
    m.turn >= t.last_turn AS is_last,
    NOT is_last AND m.state != 'RESIZING' AS lost,
    t.first_turn != 0 AND m.turn > t.first_turn AS redone
FROM members AS m
LEFT JOIN repeated AS t ON t.task_key = m.task_key;
