package clickhouse

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/sluice-hpc/sluice/schemas/sql"
)

const (
	// scratchLife is longer than any command needs its database. An older one was left by a killed process.
	scratchLife = 6 * time.Hour
	dropTimeout = time.Minute
)

// Scratch is an empty ledger in a database of its own, on the first server of another. Nothing in it is synced.
type Scratch struct {
	*Ledger
	parent *Ledger
}

func (l *Ledger) scratchPrefix() string { return l.database() + "_as_of_" }

// NewScratch makes one, which the caller must Drop.
func (l *Ledger) NewScratch(ctx context.Context) (*Scratch, error) {
	options := l.options
	options.Addr = options.Addr[:1]
	options.Auth.Database = fmt.Sprintf("%s%d_%.8s", l.scratchPrefix(), time.Now().Unix(), rand.Text())
	conn, err := openPool(options)
	if err != nil {
		return nil, err
	}
	ledger := &Ledger{conn: conn, servers: []*pool{conn}, options: options, topology: sql.Topology{Scratch: true}}
	scratch := &Scratch{ledger, l}
	if err = l.dropLeftovers(ctx); err == nil {
		err = ledger.createScratch(ctx)
	}
	if hasCode(err, accessDenied, readOnly) {
		_ = scratch.Drop(ctx) // This login has most likely made nothing.
		return nil, fmt.Errorf("this needs a login that may create the databases %s*, as the writer of this "+
			"release's ops/deploy/clickhouse/users.xml may: %w", l.scratchPrefix(), err)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("making a scratch database: %w", err), scratch.Drop(ctx))
	}
	return scratch, nil
}

// createScratch leaves out the views on runs, which no report reads.
func (l *Ledger) createScratch(ctx context.Context) error {
	tables, err := l.topology.Migrations(0)
	if err != nil {
		return err
	}
	views, err := l.topology.Views()
	if err != nil {
		return err
	}
	if err := l.onEachServer(ctx, "", "CREATE DATABASE `"+l.database()+"`"); err != nil {
		return err
	}
	return l.onEachServer(ctx, l.database(), append(tables, views...)...)
}

// Drop removes the database, even if ctx has ended.
func (s *Scratch) Drop(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), dropTimeout)
	defer cancel()
	return errors.Join(s.Close(), s.parent.onFirstServer(func(conn driver.Conn) error {
		return dropDatabase(ctx, conn, s.database())
	}))
}

func (l *Ledger) onFirstServer(use func(driver.Conn) error) error {
	return l.onServer(l.options.Addr[0], l.database(), use)
}

func dropDatabase(ctx context.Context, conn driver.Conn, name string) error {
	return conn.Exec(ctx, "DROP DATABASE IF EXISTS `"+name+"` SYNC SETTINGS max_table_size_to_drop = 0")
}

func (l *Ledger) dropLeftovers(ctx context.Context) error {
	isScratch := regexp.MustCompile("^" + l.scratchPrefix() + `(\d{10})_[A-Z2-7]{8}$`)
	return l.onFirstServer(func(conn driver.Conn) error {
		var names []string
		if err := conn.QueryRow(ctx, "SELECT groupArray(name) FROM system.databases").Scan(&names); err != nil {
			return err
		}
		for _, name := range names {
			parts := isScratch.FindStringSubmatch(name)
			if parts == nil {
				continue
			}
			if made, _ := strconv.ParseInt(parts[1], 10, 64); time.Since(time.Unix(made, 0)) > scratchLife {
				if err := dropDatabase(ctx, conn, name); err != nil {
					return err
				}
			}
		}
		return nil
	})
}
