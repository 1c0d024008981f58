package clickhouse

import (
	"context"
	"fmt"

	"github.com/sluice-hpc/sluice/schemas"
)

// checkShards refuses a cluster whose shards, their weights or their order have changed.
// A run's next version would go to another shard, and the run would count twice.
func (l *Ledger) checkShards(ctx context.Context) error {
	if l.topology.Cluster == "" {
		return nil
	}
	now, first, err := l.shardWeights(ctx)
	if err != nil {
		return fmt.Errorf("reading the shards of cluster %s: %w", l.topology.Cluster, err)
	}
	if now != first {
		return fmt.Errorf("%w: database %s was filled when cluster %s had the shards and weights %s, "+
			"and it now has %s; name a new database, which fills itself",
			schemas.ErrIncompatible, l.database(), l.topology.Cluster, first, now)
	}
	// Each server routes inserts by its own list of the shards.
	for _, server := range l.recordKeepers() {
		if err := l.checkShardOrder(ctx, server); err != nil {
			return err
		}
	}
	return nil
}

// shardWeights returns the cluster's shards and weights, and those that it had at first.
func (l *Ledger) shardWeights(ctx context.Context) (now, first string, err error) {
	const statement = "SELECT toString(arraySort(groupUniqArray((shard_num, shard_weight)))) " +
		"FROM system.clusters WHERE cluster = ?"
	if err := l.conn.QueryRow(ctx, statement, l.topology.Cluster).Scan(&now); err != nil {
		return "", "", err
	}
	err = l.conn.QueryRow(ctx, "SELECT shards FROM ledger_shards").Scan(&first)
	if isMissing(err) {
		create := "CREATE VIEW IF NOT EXISTS ledger_shards AS SELECT '" + now + "' AS shards"
		return now, now, l.onEachServer(ctx, l.database(), create)
	}
	return now, first, err
}

// checkShardOrder finds each shard's number by a row that was once sent to it. Addresses
// would not do, because a server may move.
func (l *Ledger) checkShardOrder(ctx context.Context, server *pool) error {
	var rows, moved uint64
	err := server.QueryRow(ctx, "SELECT count(), countIf(shard != _shard_num) FROM shard_order").Scan(&rows, &moved)
	if err == nil && rows == 0 {
		err = l.numberShards(ctx, server)
	}
	if err != nil {
		return fmt.Errorf("reading the order of the shards of cluster %s: %w", l.topology.Cluster, err)
	}
	if moved > 0 {
		return fmt.Errorf("%w: the shards of cluster %s are not in the order in which database %s was filled; "+
			"put remote_servers back as it was on every server, or name a new database, which fills itself",
			schemas.ErrIncompatible, l.topology.Cluster, l.database())
	}
	return nil
}

// numberShards sends each shard its number. A key goes to the shard in whose share of
// the total weight it lies.
func (l *Ledger) numberShards(ctx context.Context, server *pool) error {
	var shards []struct {
		Number uint32 `ch:"shard_num"`
		Weight uint32 `ch:"shard_weight"`
	}
	const statement = "SELECT DISTINCT shard_num, shard_weight FROM system.clusters " +
		"WHERE cluster = ? AND shard_weight > 0 ORDER BY shard_num"
	if err := server.Select(ctx, &shards, statement, l.topology.Cluster); err != nil {
		return err
	}
	in, slot := newInsert(ctx, server, "shard_order"), uint64(0)
	for _, shard := range shards {
		in.u64.put("slot", slot)
		in.u32.put("shard", shard.Number)
		in.endRow()
		slot += uint64(shard.Weight)
	}
	return in.finish(nil)
}
