WITH
    -- Each of these arrays has an entry for each instant: the usage as it had decayed by then, the seconds whose
    -- usage is unknown, and whether any run counts. `seen` tells the runs that the viewer may see from the rest.
    decayed AS (
        WITH s.used * if(${measure} = 'rgu' OR q.qos = '', 1, q.usage_factor) AS weighted
        SELECT
            s.account AS account, s.user AS user, s.own_partition AS partition, s.seen AS seen,
            sumForEach(arrayMap(decay -> decay * weighted, c.decays)) AS usages,
            sumForEach(arrayMap(decay -> decay * s.unknown, c.decays)) AS unknowns,
            maxForEach(c.counts) AS counts
        FROM ${stretches} AS s
        JOIN (
            WITH plan_cuts[cut] AS since, plan_cuts[cut + 1] AS until
            SELECT
                toInt32(arrayJoin(arrayEnumerate(plan_cuts))) AS cut,
                arrayMap((at, reset) -> until <= at AND since >= reset, plan_instants, plan_resets) AS counts,
                arrayMap(
                    (at, counted) -> if(counted AND plan_half_life > 0, exp2((until - at) / plan_half_life), counted),
                    plan_instants, counts) AS decays
        ) AS c ON c.cut = s.cut
        LEFT JOIN (
            SELECT qos, usage_factor, toInt32(arrayJoin(arrayEnumerate(plan_cuts))) AS cut FROM qos
            WHERE cluster = ${cluster} AND since <= plan_cuts[cut] AND ifNull(until > plan_cuts[cut], true)
        ) AS q ON q.qos = s.qos AND q.cut = s.cut
        GROUP BY account, user, partition, seen
    ),
    tree AS (
        SELECT arrayJoin(plan_instants) AS at, * FROM associations
        WHERE cluster = ${cluster} AND since <= at AND ifNull(until > at, true)
    ),
    -- Usage goes to a user's association for the partition, or else to the general one.
    nodes AS (
        SELECT
            at, account, user, partition,
            sum(n.usage) AS usage, sum(n.unknown) AS unknown,
            sumIf(n.usage, n.seen) AS seen_usage, sumIf(n.unknown, n.seen) AS seen_unknown,
            max(n.seen) AS has_seen_runs, max(NOT (n.seen OR n.listed)) AS hidden,
            max(n.listed) AS listed, max(n.shares) AS shares, max(n.from_parent) AS from_parent, max(n.path) AS path
        FROM (
            SELECT
                at, account, user, partition, 0. AS usage, 0. AS unknown, false AS seen,
                true AS listed, shares, shares_from_parent AS from_parent, arrayStringConcat(path, ',') AS path
            FROM tree
            UNION ALL
            SELECT
                at, u.account, u.user,
                if((at, u.account, u.user, u.partition)
                    IN (SELECT at, account, user, partition FROM tree WHERE partition != ''), u.partition, ''),
                usage, unknown, toBool(u.seen), false, 0, false, ''
            FROM decayed AS u
            ARRAY JOIN plan_instants AS at, u.usages AS usage, u.unknowns AS unknown, u.counts AS counted
            WHERE counted
        ) AS n
        GROUP BY at, account, user, partition
    ),
    -- An account with its users, who go through the tree together, since they are many and have one way up.
    -- The root, and an account with Fairshare=parent, are no step of their own.
    families AS (
        WITH n.user != '' AS is_user, n.listed AND is_user AS is_listed_user
        SELECT
            at, account,
            if(max(n.listed), arrayFilter(name -> name != '', splitByChar(',', max(n.path))), [account]) AS accounts,
            maxIf(n.listed, NOT is_user) AS listed,
            accounts[-1] = account AND (listed OR max(n.has_seen_runs OR n.hidden)) AS has_row,
            maxIf(n.shares, NOT is_user) AS shares,
            sumIf(n.usage, NOT is_user) * has_row AS own_usage,
            sumIf(n.unknown, NOT is_user) * has_row AS own_unknown,
            sumIf(n.shares, is_user) AS users_shares,
            sumIf(n.usage, is_user) AS users_usage,
            sumIf(n.usage, is_user AND NOT n.from_parent) AS users_sharing_usage,
            sumIf(n.unknown, is_user) AS users_unknown,
            max(is_listed_user) OR has_row AND listed AS any_listed,
            max(is_user AND NOT n.listed) OR has_row AND NOT listed AS any_unlisted,
            max(is_listed_user AND n.user = 'root') AS has_root_user,
            groupUniqArrayIf(2)(n.user, is_listed_user) AS some_logins,
            groupArrayIf((n.user, n.partition, n.listed, n.shares, n.from_parent, n.usage, n.unknown,
                n.has_seen_runs, n.hidden, n.seen_usage, n.seen_unknown), is_user AND ${with_users}) AS users
        FROM nodes AS n
        GROUP BY at, account
    ),
    -- Each family once for each step from the top down to its account, and once more for its users.
    steps AS (
        WITH
            arrayPushBack(accounts, concat(account, ',')) AS route,
            cityHash64(route[depth]) AS step,
            cityHash64(if(depth = 1, '', route[depth - 1])) AS parent,
            depth = length(route) AS is_users,
            shares * (has_row AND depth = length(accounts)) AS own_shares,
            users_usage + own_usage * NOT is_users AS usage
        SELECT
            at, account, listed, has_row, shares, depth,
            arrayResize(users, length(users) * is_users) AS step_users,
            route[depth] AS step_name,
            sum(usage) OVER same_step AS step_usage,
            sum(users_unknown + own_unknown) OVER same_step AS step_unknown,
            max(own_shares) OVER same_step AS step_shares,
            sum(usage) OVER same_parent AS parent_usage,
            sum(if(is_users, users_sharing_usage, usage)) OVER same_parent AS sharing_usage,
            greatest(sum(if(is_users, users_shares, own_shares)) OVER same_parent, 1) AS level_shares,
            max(users_unknown + own_unknown) OVER same_instant > 0 AS some_unknown,
            max(any_listed) OVER same_instant AS has_tree,
            -- Under PrivateData=users, sacctmgr shows a login its own rows: alone or, in older releases, with the
            -- accounts above them. A coordinator also sees other users, but a whole list has the user root, or else
            -- all who ran jobs.
            NOT max(has_root_user) OVER same_instant AND (NOT max(account = 'root' AND listed) OVER same_instant
                OR uniqExactArray(some_logins) OVER same_instant = 1
                OR has_tree AND max(any_unlisted) OVER same_instant) AS tree_is_partial
        FROM families
        ARRAY JOIN arrayEnumerate(route) AS depth
        WINDOW same_instant AS (PARTITION BY at), same_step AS (PARTITION BY at, step),
            same_parent AS (PARTITION BY at, parent)
    ),
    -- A step of a way is (depth, fraction of the level's shares, usage, the parent's usage, that of the siblings
    -- who have shares of their own, whether it takes its parent's).
    ways AS (
        WITH
            arraySort(groupArray((depth, step_shares / level_shares, step_usage, parent_usage, sharing_usage, false,
                step_name, step_unknown))) AS whole_way,
            arrayPopBack(whole_way) AS named_way,
            -- The name of each account from the top down, with its usage as a multiple of its share.
            arrayMap(w -> (w.7, w.3 / greatest(all_usage, 1e-300) / arrayProduct(arraySlice(named_way.2, 1, w.1))),
                named_way) AS ratios
        SELECT
            at, account, some_unknown, has_tree, tree_is_partial,
            arrayMap(w -> (w.1, w.2, w.3, w.4, w.5, w.6), named_way) AS account_way,
            argMin(parent_usage, depth) AS all_usage,
            argMax((depth, level_shares, parent_usage, sharing_usage), depth) AS users_level,
            if(arrayExists(a -> a.2 > 1, ratios), arrayFirst(a -> a.2 > 1, ratios), ratios[-1]) AS deciding,
            arrayConcat(groupArrayArray(step_users), arrayResize([('', '', listed, shares, false, named_way[-1].3,
                named_way[-1].8, false, false, 0., 0.)], has_row)) AS members
        FROM steps
        GROUP BY at, account, listed, has_row, shares, some_unknown, has_tree, tree_is_partial
    ),
    routes AS (
        WITH
            if(user = '', account_way, arrayPushBack(account_way, (users_level.1,
                if(from_parent, 1, shares / users_level.2), usage, users_level.3, users_level.4, from_parent))) AS way,
            greatest(all_usage, 1e-300) AS divisor
        SELECT
            at, account, has_tree, tree_is_partial, deciding,
            m.1 AS user, m.2 AS partition, m.3 AS listed, m.4 AS shares, m.5 AS from_parent, m.6 AS usage,
            m.8 AS has_seen_runs, m.9 AS hidden,
            if(hidden, m.10, usage) AS shown_usage,
            if(hidden, m.11, m.7) AS shown_unknown,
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
            listed AND user != '' AS ranked,
            all_usage = 0 AND some_unknown AS nothing_known
        FROM ways
        ARRAY JOIN members AS m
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
    multiIf(${cluster} = '', 'several_clusters', plan_algorithm = 'none', 'priority_basic',
        partial, 'some_accounts_only', NOT v.has_tree, 'no_shares', v.tree_is_partial, 'some_associations_only',
        NOT v.listed, 'no_association', v.hidden, 'hidden_runs', v.nothing_known, 'usage_unknown', NULL) AS lacking,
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
    if(v.shown_usage = 0 AND v.shown_unknown > 0, NULL, v.shown_usage) AS usage,
    if(partial OR v.hidden, NULL, v.usage_share) AS usage_share,
    if(v.listed AND NOT v.from_parent, v.shares, NULL) AS shares,
    if(v.listed AND NOT (partial OR v.tree_is_partial), v.share, NULL) AS share,
    if(lacking IS NULL AND plan_algorithm = 'fair_tree', v.levels[-1], NULL) AS level_fs,
    multiIf(lacking IS NOT NULL, NULL, plan_algorithm = 'fair_tree', if(v.ranked, tree_factor, NULL), v.share = 0, 0,
        exp2(-if(plan_algorithm = 'classic', v.classic_ratio, v.oblivious_ratio) / plan_dampening)) AS factor,
    if(lacking IS NULL AND isFinite(recovery), toDateTime(toUInt32(least(recovery, 4e9)), 'UTC'), NULL) AS recovered_at,
    if(has_account, v.deciding.1, NULL) AS deciding_account,
    if(has_account AND isFinite(v.deciding.2), v.deciding.2, NULL) AS account_usage_ratio,
    if(has_account AND isFinite(account_recovery), toDateTime(toUInt32(least(account_recovery, 4e9)), 'UTC'), NULL)
        AS account_recovered_at,
    v.shown_unknown AS unknown_seconds,
    lacking AS reason,
    v.listed AS listed,
    v.has_seen_runs AS has_seen_runs
FROM visits AS v
