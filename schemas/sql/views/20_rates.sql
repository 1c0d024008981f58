CREATE OR REPLACE VIEW snapshots AS
SELECT cluster, toDateTime(r.since, 'UTC') AS since, r.origin AS origin, r.source AS source, r.parts AS parts, r.in_force AS in_force
FROM {{lookup "snapshots" "since UInt32, origin String, source String, parts Array(String), in_force Bool"}};

-- The weight of every resource, for one unit; memory counts in MiB. An empty
-- partition stands for all that are not listed.
CREATE OR REPLACE VIEW billing_weights AS
SELECT
    cluster,
    toDateTime(r.since, 'UTC') AS since,
    {{openEnd "r.until"}} AS until,
    r.partition AS partition,
    r.tres AS tres,
    r.weight AS weight,
    nullIf(r.gpu_model, '') AS gpu_model,
    nullIf(r.rgu, 0) AS rgu,
    nullIf(r.mode, '') AS mode,
    r.origin AS origin
FROM {{lookup "weights" "since UInt32, until UInt32, partition String, tres String, weight Float64, gpu_model String, rgu Float64, mode String, origin String"}};

-- An empty gpu_type stands for every GPU.
CREATE OR REPLACE VIEW gpu_billing AS
SELECT cluster, since, until, partition, substring(tres, length('gres/gpu:') + 1) AS gpu_type, weight AS billing, gpu_model, rgu, mode, origin
FROM billing_weights
WHERE tres = 'gres/gpu' OR startsWith(tres, 'gres/gpu:');

CREATE OR REPLACE VIEW rgu_weights AS
SELECT
    r.model AS gpu_model,
    r.rgu AS rgu,
    r.scale AS scale,
    nullIf(toDateTime(r.since, 'UTC'), 0) AS since,
    {{openEnd "r.until"}} AS until,
    r.source AS source
FROM {{lookup "rgu" "model String, rgu Float64, scale String, since UInt32, until UInt32, source String"}};

-- What each cluster had installed. gpu_model is empty on the row of its nodes
-- and CPUs, and NULL for GPUs of an unknown model.
CREATE OR REPLACE VIEW capacity AS
SELECT
    cluster,
    toDateTime(r.since, 'UTC') AS since,
    {{openEnd "r.until"}} AS until,
    if(r.gpus > 0 AND r.gpu_model = '', NULL, r.gpu_model) AS gpu_model,
    r.nodes AS nodes,
    r.cpus AS cpus,
    r.gpus AS gpus,
    if(r.gpus > 0 AND r.rgu = 0, NULL, r.rgu) AS rgu
FROM {{lookup "capacity" "since UInt32, until UInt32, gpu_model String, nodes UInt64, cpus UInt64, gpus UInt64, rgu Float64"}};

CREATE OR REPLACE VIEW cluster_settings AS
SELECT cluster, r.scheduler AS scheduler, r.timezone AS timezone, r.domain AS domain, r.accounts AS accounts
FROM {{lookup "settings" "scheduler String, timezone String, domain String, accounts Array(String)"}};
