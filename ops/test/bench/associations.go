package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/ops/simulate"
	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/pipeline/stream"
	"github.com/sluice-hpc/sluice/schemas"
)

// timeAssociations compares one-shot commands on two ledgers that differ only in how many snapshots they have of a
// large tree of associations. Each snapshot adds one user.
func (b *bench) timeAssociations() error {
	const few, many = 5, 5000
	base, err := b.timeAmongAssociations(few)
	if err != nil {
		return err
	}
	grown, err := b.timeAmongAssociations(many)
	for name, took := range grown {
		row(fmt.Sprintf("one-shot `%s`, %d snapshots of 22,000 associations", name, many), seconds(took),
			fmt.Sprintf("%.1f times that with %d", took.Seconds()/base[name].Seconds(), few))
	}
	return err
}

func (b *bench) timeAmongAssociations(snapshots int) (map[string]time.Duration, error) {
	dir := filepath.Join(b.dir, "associations")
	c, err := simulate.New(simulate.Config{Name: "c", From: historyEnd.AddDate(0, -1, 0), To: historyEnd, Jobs: 10})
	if err = errors.Join(err, os.RemoveAll(dir)); err != nil {
		return nil, err
	}
	path, err := b.write("ten.txt", func(w io.Writer) error {
		_, err := c.WriteText(w, c.Runs(), simulate.TextOptions{})
		return err
	})
	if err == nil {
		err = b.publishAssociations(dir, c.Name, snapshots)
	}
	if err == nil {
		_, err = b.configure(dir, c)
	}
	times := map[string]time.Duration{}
	for _, args := range [][]string{{"import", "--cluster", c.Name, path}, {"usage"}, {"status"}} {
		if err == nil {
			times[args[0]], err = median(func(int) error {
				_, err := measure(b.command(dir, args...))
				return err
			})
		}
	}
	return times, err
}

// publishAssociations publishes what a scraper would, had the tree grown by one user each hour.
func (b *bench) publishAssociations(dir, cluster string, snapshots int) (err error) {
	server, err := embedded.NATS(b.ctx, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, server.Close()) }()
	streams, err := stream.Connect(stream.Config{URL: server.URL})
	if err != nil {
		return err
	}
	defer streams.Close()
	if _, err := streams.Ensure(b.ctx); err != nil {
		return err
	}
	const accounts, users = 2000, 20_000
	user := func(i int) *schemas.Association {
		return &schemas.Association{Account: fmt.Sprint("lab", i%accounts), User: fmt.Sprint("user", i), Shares: 1}
	}
	var added []*schemas.Association
	for i := range accounts {
		added = append(added, &schemas.Association{Account: fmt.Sprint("lab", i), Parent: "root", Shares: 10})
	}
	for i := range users {
		added = append(added, user(i))
	}
	var digest uint64
	for i := 0; i < snapshots && err == nil; i++ {
		snapshot := &schemas.Snapshot{
			Since: historyEnd.Unix() - int64(snapshots-i)*3600, Origin: schemas.Origin_ORIGIN_SCRAPE,
			Associations: &schemas.Associations{Associations: added},
		}
		// Digests add up, so an edit of the empty list becomes one of the last list without going through it all.
		new(rates.History).Condense(snapshot)
		edit := snapshot.AssociationEdit
		edit.Base, edit.Digest = digest, digest+edit.Digest
		digest, added = edit.Digest, []*schemas.Association{user(users + i)}
		_, err = streams.PublishRates(b.ctx, cluster, &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{snapshot}})
	}
	return err
}
