-- Who was behind each login. An empty cluster stands for every cluster on which the login has no rows of its own.
-- A row with no person is a gap in the list.
CREATE OR REPLACE VIEW login_history AS
SELECT
    r.cluster AS cluster,
    r.login AS login,
    {{dates}},
    nullIf(r.person, '') AS person,
    r.supervisors AS supervisors,
    r.splits AS splits,
    r.overridden_on AS overridden_on,
    nullIf(r.attributes['email'], '') AS email,
    r.attributes AS attributes
FROM {{dated "memberships" "cluster String, login String, person String, supervisors Array(String)"
    "splits Array(Float64), overridden_on Array(String), attributes Map(String, String)"}};

-- The same for each cluster by name, without gaps in time, to be joined to runs with ASOF.
-- The splits add up to 1; an empty supervisor takes what others leave.
CREATE OR REPLACE VIEW memberships AS
WITH (SELECT groupUniqArray(CAST(cluster AS String)) FROM slice_marks) AS all_clusters
SELECT
    arrayJoin(if(h.cluster = '', arrayFilter(c -> NOT has(h.overridden_on, c), all_clusters), [h.cluster]))
        AS member_cluster,
    h.login AS login,
    h.since AS member_since,
    h.person AS person,
    h.supervisors AS supervisors,
    h.splits AS splits,
    h.attributes AS attributes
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
    h.until AS until,
    h.email AS email,
    h.attributes AS attributes
FROM login_history AS h
ARRAY JOIN h.supervisors AS named, h.splits AS split
WHERE h.person IS NOT NULL;

-- The account above each account, to be joined to runs with ASOF.
CREATE OR REPLACE VIEW account_parents AS
SELECT cluster AS tree_cluster, r.account AS child, toDateTime(r.since, 'UTC') AS parent_since, r.parent AS parent
FROM {{lookup "parents" "account String, since UInt32, parent String"}};

-- One row: the default zone of reports, the names of the people list's further columns, and whether there are prices.
CREATE OR REPLACE VIEW site_settings AS
SELECT any(r.timezone) AS timezone, any(r.attributes) AS attributes, any(r.priced) AS priced
FROM {{lookup "site" "timezone String, attributes Array(String), priced Bool"}};

-- An amount is in years of 365 days or, for the resource `cost`, in money. A NULL cluster stands for all.
CREATE OR REPLACE VIEW awards AS
SELECT
    r.number AS award_number,
    r.name AS award,
    r.accounts AS accounts,
    nullIf(r.cluster, '') AS cluster,
    toDateTime(r.start, 'UTC') AS start,
    toDateTime(r.end, 'UTC') AS end,
    r.resource AS resource,
    -- Only GPUs have a billed figure.
    if(r.billed AND r.resource IN ('rgu', 'gpu'), 'billed', 'held') AS measure,
    if(r.average, 'average', 'budget') AS kind,
    if(r.resource = 'cost', NULL, r.years) AS awarded_years,
    if(r.resource = 'cost', r.years, NULL) AS awarded_cost,
    r.years AS awarded_amount
FROM {{lookup "awards" "number UInt32, name String, accounts Array(String), cluster String, start UInt32, end UInt32"
    "resource String, years Float64, billed Bool, average Bool"}};
