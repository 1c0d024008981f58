CREATE OR REPLACE VIEW snapshots AS
SELECT
    cluster,
    toDateTime(r.since, 'UTC') AS since,
    r.origin AS origin,
    r.source AS source,
    r.parts AS parts,
    r.in_force AS in_force
FROM {{lookup "snapshots" "since UInt32, origin String, source String, parts Array(String), in_force Bool"}};

-- The weight of every resource, for one unit; memory counts in MiB. An empty partition stands for all that are
-- not listed.
CREATE OR REPLACE VIEW billing_weights AS
SELECT
    cluster,
    {{dates}},
    r.partition AS partition,
    r.tres AS tres,
    r.weight AS weight,
    nullIf(r.gpu_model, '') AS gpu_model,
    nullIf(r.rgu, 0) AS rgu,
    nullIf(r.mode, '') AS mode,
    r.origin AS origin
FROM {{dated "weights" "partition String, tres String, weight Float64, gpu_model String, rgu Float64"
    "mode String, origin String"}};

-- An empty gpu_type stands for every GPU.
CREATE OR REPLACE VIEW gpu_billing AS
SELECT
    cluster, since, until, partition,
    substring(tres, length('gres/gpu:') + 1) AS gpu_type,
    weight AS billing,
    gpu_model, rgu, mode, origin
FROM billing_weights
WHERE tres = 'gres/gpu' OR startsWith(tres, 'gres/gpu:');

CREATE OR REPLACE VIEW rgu_weights AS
SELECT
    r.model AS gpu_model,
    r.rgu AS rgu,
    r.scale AS scale,
    nullIf(toDateTime(r.since, 'UTC'), 0) AS since,
    {{openEnd}} AS until,
    r.source AS source
FROM {{dated "rgu" "model String, rgu Float64, scale String, source String"}};

-- What each cluster had installed. gpu_model is empty on the row of its nodes and CPUs, and NULL for GPUs of
-- an unknown model.
CREATE OR REPLACE VIEW capacity AS
SELECT
    cluster,
    {{dates}},
    if(r.gpus > 0 AND r.gpu_model = '', NULL, r.gpu_model) AS gpu_model,
    r.nodes AS nodes,
    r.cpus AS cpus,
    r.gpus AS gpus,
    if(r.gpus > 0 AND r.rgu = 0, NULL, r.rgu) AS rgu
FROM {{dated "capacity" "gpu_model String, nodes UInt64, cpus UInt64, gpus UInt64, rgu Float64"}};

CREATE OR REPLACE VIEW cluster_settings AS
SELECT cluster, r.scheduler AS scheduler, r.timezone AS timezone, r.domain AS domain, r.accounts AS accounts
FROM {{lookup "settings" "scheduler String, timezone String, domain String, accounts Array(String)"}};

-- The clusters of which the ledger holds only some accounts.
CREATE OR REPLACE VIEW partial_clusters AS
SELECT cluster FROM cluster_settings WHERE notEmpty(accounts)
UNION DISTINCT
SELECT CAST(cluster AS String) FROM scrape_marks FINAL WHERE succeeded AND notEmpty(accounts);

-- The cores that each group brought to each cluster, and what an hour on them is worth.
CREATE OR REPLACE VIEW contributions AS
SELECT
    cluster,
    r.`group` AS `group`,
    {{dates}},
    if(r.uncounted, NULL, r.cores) AS cores,
    r.scaling AS scaling,
    nullIf(r.`limit`, 0) AS core_limit
FROM {{dated "contributions" "`group` String, cores UInt32, scaling Float64, `limit` UInt32, uncounted Bool"}};
