-- Slurm's tree of accounts and users. `path` runs from the top down to the account, without the root and the
-- accounts that have Fairshare=parent.
CREATE OR REPLACE VIEW associations AS
SELECT
    cluster,
    {{dates}},
    r.account AS account,
    r.user AS user,
    r.partition AS partition,
    r.shares AS shares,
    r.from_parent AS shares_from_parent,
    arrayFilter(name -> name != '', splitByChar(',', r.path)) AS path
FROM {{dated "associations" "account String, user String, partition String, shares UInt32, from_parent Bool"
    "path String"}};

CREATE OR REPLACE VIEW qos AS
SELECT cluster, {{dates}}, r.name AS qos, r.usage_factor AS usage_factor
FROM {{dated "qos" "name String, usage_factor Float64"}};

-- A half_life of 0 turns decay off.
CREATE OR REPLACE VIEW priority_settings AS
SELECT
    cluster,
    {{dates}},
    r.algorithm AS algorithm,
    r.half_life AS half_life,
    r.dampening AS dampening,
    r.reset_period AS reset_period
FROM {{dated "priority" "algorithm String, half_life UInt32, dampening Float64, reset_period String"}};

-- Each number of each policy, from the snapshots and the site file. A cap binds the runs that fit each of partitions,
-- account (or subaccounts), user and gpu_type that is not empty, other than those in except_partitions or except_qos.
-- That of a QOS binds the runs in its partitions that are not of except_qos, and its own runs outside
-- except_partitions.
CREATE OR REPLACE VIEW caps AS
WITH list -> arrayFilter(name -> name != '', splitByChar(',', list)) AS names_in
SELECT
    cluster,
    {{dates}},
    r.policy AS policy,
    r.setting AS setting,
    names_in(r.partitions) AS partitions,
    r.qos AS qos,
    r.account AS account,
    names_in(r.subaccounts) AS subaccounts,
    r.user AS user,
    names_in(r.except_partitions) AS except_partitions,
    names_in(r.except_qos) AS except_qos,
    r.per AS per,
    r.resource AS resource,
    r.gpu_type AS gpu_type,
    r.cap AS cap,
    r.overrun AS overrun
FROM {{dated "caps" "policy String, setting String, partitions String, qos String, account String"
    "subaccounts String, user String, except_partitions String, except_qos String"
    "per String, resource String, gpu_type String, cap Float64, overrun UInt32"}};
