WITH
    -- Usage as it had decayed by each instant. `own` tells a viewer's runs from the rest: it holds the usage and
    -- the unknown seconds of those that they may see, and how many sums they may and may not see.
    decayed AS (
        WITH
            if(plan_half_life = 0, 1, exp2((plan_cuts[s.cut + 1] - at) / plan_half_life)) AS decay,
            s.used * decay * if(${measure} = 'rgu' OR q.qos = '', 1, q.usage_factor) AS weighted
        SELECT
            at, s.account AS account, s.user AS user, s.own_partition AS partition,
            sum(weighted) AS usage,
            sum(s.unknown * decay) AS unknown_seconds,
            sumForEach([weighted * s.seen, s.unknown * decay * s.seen, toFloat64(s.seen), 1. - s.seen]) AS own
        FROM ${stretches} AS s
        LEFT JOIN (
            SELECT qos, usage_factor, toInt32(arrayJoin(arrayEnumerate(plan_cuts))) AS cut FROM qos
            WHERE cluster = ${cluster} AND since <= plan_cuts[cut] AND ifNull(until > plan_cuts[cut], true)
        ) AS q ON q.qos = s.qos AND q.cut = s.cut
        ARRAY JOIN plan_instants AS at, plan_resets AS reset
        WHERE plan_cuts[s.cut + 1] <= at AND plan_cuts[s.cut] >= reset
        GROUP BY at, account, user, partition
    ),
    tree AS (
        SELECT arrayJoin(plan_instants) AS at, * FROM associations
        WHERE cluster = ${cluster} AND since <= at AND ifNull(until > at, true)
    ),
    -- Usage goes to a user's association for the partition, or else to the general one.
    nodes AS (
        SELECT
            at, account, user, partition,
            sum(n.usage) AS own_usage, sum(n.unknown) AS own_unknown, sumForEach(n.own) AS own,
            max(n.listed) AS listed, max(n.shares) AS shares, max(n.from_parent) AS from_parent,
            max(max(n.path)) OVER (PARTITION BY at, account) AS known_path,
            max(listed) OVER (PARTITION BY at, account) AS account_listed
        FROM (
            SELECT
                at, account, user, partition, 0. AS usage, 0. AS unknown, emptyArrayFloat64() AS own,
                true AS listed, shares, shares_from_parent AS from_parent, path
            FROM tree
            UNION ALL
            SELECT
                u.at, u.account, name,
                if((u.at, u.account, name, u.partition) IN (SELECT at, account, user, partition FROM tree),
                    u.partition, ''),
                if(name = u.user, u.usage, 0), if(name = u.user, u.unknown_seconds, 0), u.own, false, 0, false, []
            FROM decayed AS u
            ARRAY JOIN arrayDistinct([CAST(u.user AS String), '']) AS name
        ) AS n
        GROUP BY at, account, user, partition
    ),
    -- Each node once for each step from the top down to itself.
    steps AS (
        WITH
            if(account_listed, known_path, [account]) AS accounts,
            if(user = '', accounts, arrayPushBack(accounts, concat(account, ',', user, ',', partition))) AS route,
            cityHash64(route[depth]) AS step,
            cityHash64(if(depth = 1, '', route[depth - 1])) AS parent,
            depth = length(route) AS is_own
        SELECT
            at, account, user, partition, listed, shares, from_parent, depth, own,
            route[depth] AS step_name,
            sum(own_usage) OVER same_step AS step_usage,
            sum(own_unknown) OVER same_step AS step_unknown,
            max(shares * is_own) OVER same_step AS step_shares,
            sum(own_usage) OVER same_parent AS parent_usage,
            sum(own_usage * NOT (is_own AND from_parent)) OVER same_parent AS sharing_usage,
            sum(shares * is_own) OVER same_parent AS level_shares,
            is_own AND from_parent AS inherits,
            if(inherits, 1, step_shares / greatest(level_shares, 1)) AS fraction
        FROM nodes
        ARRAY JOIN arrayEnumerate(route) AS depth
        WHERE user != '' OR accounts[-1] = account
        WINDOW same_step AS (PARTITION BY at, step), same_parent AS (PARTITION BY at, parent)
    ),
    routes AS (
        WITH
            arraySort(groupArray((depth, fraction, step_usage, parent_usage, sharing_usage, inherits, step_name)))
                AS way,
            argMin(parent_usage, depth) AS all_usage,
            greatest(all_usage, 1e-300) AS divisor,
            -- The name of each account from the top down, with its usage as a multiple of its share.
            arrayMap(w -> (w.7, w.3 / divisor / arrayProduct(arraySlice(way.2, 1, w.1))),
                if(user = '', way, arrayPopBack(way))) AS above_user
        SELECT
            at, account, user, partition, listed, shares, from_parent,
            any(own) AS viewed,
            argMax(step_usage, depth) AS usage,
            argMax(step_unknown, depth) AS unknown_seconds,
            usage / nullIf(all_usage, 0) AS usage_share,
            arrayProduct(way.2) AS share,
            -- Single precision lets sums that differ only in the order of their terms tie.
            arrayMap(w -> toFloat32(multiIf(w.6, inf, w.2 = 0, 0, w.3 = 0, inf, w.2 * w.4 / w.3)), way) AS levels,
            -- The classic formula divides the effective usage by the share.
            arrayFold((above, w) -> if(w.1 = 1, w.3, w.3 + (above - w.3) * w.2), way, 0.) / divisor / share
                AS classic_ratio,
            -- Under DEPTH_OBLIVIOUS, a level counts for less where it pulls against the ratio above it.
            arrayFold((above, w, local) -> multiIf(w.6, above, w.3 = 0, 0., w.1 = 1, w.3 / w.4 / w.2,
                    above * pow(local,
                        if(log2(above) * log2(local) >= 0, 1, 1 / (1 + pow(5 * ln(2) * log2(above), 2))))),
                way, arrayMap(w -> w.3 / w.5 / w.2, way), 1.) AS oblivious_ratio,
            if(arrayExists(a -> a.2 > 1, above_user), arrayFirst(a -> a.2 > 1, above_user), above_user[-1]) AS deciding,
            listed AND user != '' AS ranked,
            all_usage = 0 AND max(unknown_seconds) OVER (PARTITION BY at) > 0 AS nothing_known
        FROM steps
        GROUP BY at, account, user, partition, listed, shares, from_parent
    ),
    -- Fair Tree visits users in the order of their levels from the top. A user who ties with an account,
    -- and so has the start of its users' levels, ranks with the first of them.
    visits AS (
        SELECT *,
            row_number() OVER in_order AS place,
            lagInFrame(levels, 1, [toFloat32(-1)]) OVER in_order AS previous
        FROM routes
        WINDOW in_order AS (
            PARTITION BY at, ranked ORDER BY arrayMap(level -> -level, levels) ROWS BETWEEN 1 PRECEDING AND CURRENT ROW
        )
    ),
    max(if(arraySlice(v.levels, 1, length(v.previous)) = v.previous, 0, v.place))
        OVER (PARTITION BY v.at, v.ranked ORDER BY v.place) AS rank,
    1 - (rank - 1) / count() OVER (PARTITION BY v.at, v.ranked) AS tree_factor,
    ${cluster} IN (SELECT cluster FROM partial_clusters) AS partial,
    -- Under PrivateData=users, sacctmgr shows a login its own rows: alone or, in older releases, with the accounts
    -- above them. A coordinator also sees other users, but a whole list has the user root, or else all who ran jobs.
    v.at NOT IN (
        SELECT at FROM tree GROUP BY at
        HAVING max(account = 'root' AND user = '') AND uniqExactIf(user, user != '') != 1 OR max(user = 'root')
    ) OR max(v.listed) OVER (PARTITION BY v.at) AND max(NOT v.listed) OVER (PARTITION BY v.at)
        AND NOT max(v.listed AND v.user = 'root') OVER (PARTITION BY v.at) AS tree_is_partial,
    v.viewed[4] > 0 AS hidden,
    if(hidden, v.viewed[1], v.usage) AS shown_usage,
    if(hidden, v.viewed[2], v.unknown_seconds) AS shown_unknown,
    multiIf(${cluster} = '', 'several_clusters', plan_algorithm = 'none', 'priority_basic',
        partial, 'some_accounts_only', NOT max(v.listed) OVER (PARTITION BY v.at), 'no_shares',
        tree_is_partial, 'some_associations_only', NOT v.listed, 'no_association',
        hidden, 'hidden_runs', v.nothing_known, 'usage_unknown', NULL) AS lacking,
    v.usage_share / v.share AS excess,
    ifNull(toFloat64(nullIf(plan_next_resets[indexOf(plan_instants, v.at)], 0)), inf) AS next_reset,
    -- When usage that is a multiple of its share, with no more added, falls to that share of a total that stays.
    (multiple -> if(multiple > 1,
        least(next_reset, if(plan_half_life = 0, inf, v.at + plan_half_life * log2(multiple))), v.at)) AS recovery_from,
    recovery_from(if(v.usage = 0, 0, ifNull(excess, 0))) AS recovery,
    recovery_from(v.deciding.2) AS account_recovery,
    lacking IS NULL AND v.deciding.1 != '' AS has_account
SELECT
    toDateTime(v.at, 'UTC') AS at,
    ${cluster} AS cluster,
    v.account AS account,
    v.user AS user,
    v.partition AS partition,
    if(shown_usage = 0 AND shown_unknown > 0, NULL, shown_usage) AS usage,
    if(partial OR hidden, NULL, v.usage_share) AS usage_share,
    if(v.listed AND NOT v.from_parent, v.shares, NULL) AS shares,
    if(v.listed AND NOT (partial OR tree_is_partial), v.share, NULL) AS share,
    if(lacking IS NULL AND plan_algorithm = 'fair_tree', v.levels[-1], NULL) AS level_fs,
    multiIf(lacking IS NOT NULL, NULL, plan_algorithm = 'fair_tree', if(v.ranked, tree_factor, NULL), v.share = 0, 0,
        exp2(-if(plan_algorithm = 'classic', v.classic_ratio, v.oblivious_ratio) / plan_dampening)) AS factor,
    if(lacking IS NULL AND isFinite(recovery), toDateTime(toUInt32(least(recovery, 4e9)), 'UTC'), NULL) AS recovered_at,
    if(has_account, v.deciding.1, NULL) AS deciding_account,
    if(has_account AND isFinite(v.deciding.2), v.deciding.2, NULL) AS account_usage_ratio,
    if(has_account AND isFinite(account_recovery), toDateTime(toUInt32(least(account_recovery, 4e9)), 'UTC'), NULL)
        AS account_recovered_at,
    shown_unknown AS unknown_seconds,
    lacking AS reason,
    v.listed AS listed,
    v.viewed[3] > 0 AS has_seen_runs
FROM visits AS v
