-- Who was behind each login. An empty cluster stands for every cluster on which
-- the login has no rows of its own. A row with no person is a gap in the list.
CREATE OR REPLACE VIEW login_history AS
SELECT
    r.cluster AS cluster,
    r.login AS login,
    toDateTime(r.since, 'UTC') AS since,
    {{openEnd "r.until"}} AS until,
    nullIf(r.person, '') AS person,
    r.supervisors AS supervisors,
    r.splits AS splits,
    r.overridden_on AS overridden_on
FROM {{lookup "memberships" "cluster String, login String, since UInt32, until UInt32, person String, supervisors Array(String), splits Array(Float64), overridden_on Array(String)"}};

-- The same for each cluster by name, without gaps in time, to be joined to runs
-- with ASOF. The splits add up to 1; an empty supervisor takes what others leave.
CREATE OR REPLACE VIEW memberships AS
WITH (SELECT groupArray(CAST(cluster AS String)) FROM (SELECT cluster FROM runs GROUP BY cluster)) AS all_clusters
SELECT
    arrayJoin(if(h.cluster = '', arrayFilter(c -> NOT has(h.overridden_on, c), all_clusters), [h.cluster])) AS member_cluster,
    h.login AS login,
    h.since AS member_since,
    h.person AS person,
    h.supervisors AS supervisors,
    h.splits AS splits
FROM login_history AS h;

-- One row for each login, supervisor and stretch of time.
CREATE OR REPLACE VIEW people AS
SELECT
    h.person AS person,
    nullIf(h.cluster, '') AS cluster,
    h.login AS login,
    nullIf(named, '') AS supervisor,
    split,
    nullIf(h.since, 0) AS since,
    h.until AS until
FROM login_history AS h
ARRAY JOIN h.supervisors AS named, h.splits AS split
WHERE h.person IS NOT NULL;
