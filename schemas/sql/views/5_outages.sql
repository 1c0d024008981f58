-- When nodes were down or reserved. An outage counts only as far as the scraper or the load that reported it has
-- listed them all. Of several reports of one outage, the one that reaches furthest is taken.
CREATE OR REPLACE VIEW outages AS
SELECT
    CAST(o.cluster AS String) AS cluster,
    CAST(o.kind AS String) AS kind,
    o.name AS name,
    o.since AS since,
    if(o.until = 0, listed.until, least(o.until, listed.until)) AS until,
    o.nodes AS nodes,
    o.hosts AS hosts,
    nullIf(o.cpus, 0) AS cpus,
    nullIf(o.gpus, 0) AS gpus,
    o.reason AS reason
FROM (SELECT * FROM outage_records FINAL WHERE kind != 'listed') AS o
INNER JOIN (
    SELECT cluster, change, least(max(until), now('UTC')) AS until
    FROM (SELECT * FROM outage_records FINAL WHERE kind = 'listed')
    GROUP BY cluster, change
) AS listed ON listed.cluster = o.cluster AND listed.change = o.change
WHERE until > since
ORDER BY until DESC, o.sequence DESC
LIMIT 1 BY cluster, kind, name, since;

-- What each node had installed: a row for its CPUs, whose gpu_model is empty, and one for each model of its GPUs.
CREATE OR REPLACE VIEW node_capacity AS
SELECT
    cluster,
    {{dates}},
    arrayJoin(r.nodes) AS node,
    if(r.gpus > 0 AND r.gpu_model = '', NULL, r.gpu_model) AS gpu_model,
    r.cpus AS cpus,
    r.gpus AS gpus,
    if(r.gpus > 0 AND r.rgu = 0, NULL, r.rgu) AS rgu
FROM {{dated "node_capacity" "nodes Array(String), gpu_model String, cpus UInt64, gpus UInt64, rgu Float64"}};
