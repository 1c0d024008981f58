package clickhouse

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// ClickHouse starts without a part that is missing or cut short, and queries then answer
// from the rest. Row counts cannot show that, because merges lower them too. But a merge
// keeps the range of block numbers that its sources had. So each server lists its parts
// after every write, and any listed range that no part covers later has been lost.

// partsList names the row of the table of watermarks that holds the list.
const partsList schemas.Watermark = "parts"

// part is one of a table's parts that holds rows.
type part struct {
	Table     string `ch:"table" json:"table"`
	Partition string `ch:"partition_id" json:"partition"`
	First     int64  `ch:"first" json:"first"`
	Last      int64  `ch:"last" json:"last"`
	// Version is the number of the last mutation that was applied to it, or else First.
	Version int64 `ch:"version" json:"version"`
	// Broken names a part that the server has set aside as unreadable.
	Broken string `ch:"broken" json:"-"`
}

var errPartsHidden = errors.New("this login cannot see whether the database has lost a part; " +
	"grant it SELECT on system.parts, system.detached_parts and system.mutations, " +
	"as ops/deploy/clickhouse/users.xml does")

// listParts leaves out the table of watermarks, since each list is itself a new part of it.
func (l *Ledger) listParts(ctx context.Context, server *pool) ([]part, error) {
	const statement = `
		SELECT table, partition_id, min_block_number AS first, max_block_number AS last,
			toInt64(data_version) AS version, '' AS broken
		FROM system.parts
		WHERE database = currentDatabase() AND has($1, table) AND table != $2 AND active AND rows > 0
		UNION ALL
		SELECT table, '', 0, 0, 0, name
		FROM system.detached_parts
		WHERE database = currentDatabase() AND has($1, table) AND reason LIKE 'broken%'`
	var parts []part
	err := server.Select(ctx, &parts, statement, l.localTables(), l.topology.Local("watermarks"))
	if hasCode(err, accessDenied) {
		return nil, errPartsHidden
	}
	if err != nil {
		return nil, fmt.Errorf("listing the database's parts: %w", err)
	}
	return parts, nil
}

// compareParts returns a server's parts, and whether they differ from a list that was read
// before the call. It fails with schemas.ErrDamaged if one of the list is lost.
func (l *Ledger) compareParts(ctx context.Context, server *pool, list watermarkRow) ([]part, bool, error) {
	if l.topology.Replicated {
		return nil, false, nil // a replica compares its parts with Keeper's list, and fetches what it lacks
	}
	var known []part
	if list.Text != "" && json.Unmarshal([]byte(list.Text), &known) != nil {
		return nil, false, fmt.Errorf("%w: its list of parts is unreadable", schemas.ErrDamaged)
	}
	present, err := l.listParts(ctx, server)
	if err != nil {
		return nil, false, err
	}
	for _, p := range present {
		if p.Broken != "" {
			return nil, false, fmt.Errorf("%w: table %s has set aside its part %s",
				schemas.ErrDamaged, p.Table, p.Broken)
		}
	}
	gone := uncovered(known, present)
	for _, p := range gone {
		if emptied, err := mayHaveBeenEmptied(ctx, server, p); err != nil {
			return nil, false, err
		} else if !emptied {
			return nil, false, fmt.Errorf("%w: table %s has lost its part %s_%d_%d",
				schemas.ErrDamaged, p.Table, p.Partition, p.First, p.Last)
		}
	}
	// A new version matters too: until it is listed, the mutation excuses the part's loss.
	changed := len(known) != len(present) ||
		slices.ContainsFunc(present, func(p part) bool { return !slices.Contains(known, p) })
	return present, changed, nil
}

// uncovered returns the known parts whose blocks are in none of those present.
func uncovered(known, present []part) []part {
	byPartition := map[[2]string][]part{}
	for _, p := range present {
		key := [2]string{p.Table, p.Partition}
		byPartition[key] = append(byPartition[key], p)
	}
	return slices.DeleteFunc(slices.Clone(known), func(old part) bool {
		return slices.ContainsFunc(byPartition[[2]string{old.Table, old.Partition}], func(p part) bool {
			return p.First <= old.First && old.Last <= p.Last
		})
	})
}

// mayHaveBeenEmptied reports whether a mutation came after a part was listed. One that
// deletes all of a part's rows removes the part.
func mayHaveBeenEmptied(ctx context.Context, server *pool, p part) (bool, error) {
	const statement = "SELECT count() FROM system.mutations " +
		"WHERE database = currentDatabase() AND table = ? AND arrayMax(block_numbers.number) > ?"
	var mutations uint64
	err := server.QueryRow(ctx, statement, p.Table, p.Version).Scan(&mutations)
	if hasCode(err, accessDenied) {
		return false, errPartsHidden
	}
	return mutations > 0, err
}

// NoteParts lists each server's parts as they are now. It fails with schemas.ErrDamaged,
// and keeps the earlier list, if a part of that is lost.
func (l *Ledger) NoteParts(ctx context.Context) error {
	for _, server := range l.recordKeepers() {
		watermarks, err := l.readWatermarks(ctx, server)
		if err != nil {
			return err
		}
		// Of two lists that are written at once, the one that was taken later stays.
		version := max(uint64(time.Now().UnixNano()), watermarks[partsList].Value+1)
		parts, changed, err := l.compareParts(ctx, server, watermarks[partsList])
		if err != nil && !errors.Is(err, errPartsHidden) {
			l.seenWhole.Store(nil)
			return err
		}
		if !changed {
			continue
		}
		list, err := json.Marshal(parts)
		if err != nil {
			return err
		}
		if err := l.writeWatermarks(ctx, server, watermarkRow{partsList, version, string(list)}); err != nil {
			return err
		}
	}
	return nil
}

// CheckParts reads every file of every table, and fails with schemas.ErrDamaged if one
// does not match its checksum. It returns what this login was not allowed to look at.
func (l *Ledger) CheckParts(ctx context.Context) (unchecked []string, err error) {
	for _, server := range l.servers {
		if _, err := l.listParts(ctx, server); errors.Is(err, errPartsHidden) {
			unchecked = append(unchecked, err.Error())
		}
		for _, table := range l.localTables() {
			var sound uint8
			statement := "CHECK TABLE " + table + " SETTINGS check_query_single_value_result = 1"
			switch err := server.QueryRow(ctx, statement).Scan(&sound); {
			case hasCode(err, accessDenied, readOnly):
				unchecked = append(unchecked, "this login cannot verify the database's checksums; "+
					"grant it CHECK, as ops/deploy/clickhouse/users.xml does")
			case err != nil:
				return nil, fmt.Errorf("checking table %s: %w", table, err)
			case sound == 0:
				return nil, fmt.Errorf("%w: a part of table %s fails its checksums", schemas.ErrDamaged, table)
			}
		}
	}
	slices.Sort(unchecked)
	return slices.Compact(unchecked), nil
}

// Uptime returns how long the server that started last has run, rounded down to seconds.
func (l *Ledger) Uptime(ctx context.Context) (time.Duration, error) {
	least := uint32(math.MaxUint32)
	for _, server := range l.recordKeepers() {
		var seconds uint32
		if err := server.QueryRow(ctx, "SELECT uptime()").Scan(&seconds); err != nil {
			return 0, fmt.Errorf("asking ClickHouse for its uptime: %w", err)
		}
		least = min(least, seconds)
	}
	return time.Duration(least) * time.Second, nil
}
