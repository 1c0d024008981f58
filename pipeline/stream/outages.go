package stream

import "github.com/sluice-hpc/sluice/schemas"

// Outages adds some outages and then the mark that says that they are all those of [since, until), and flushes.
// Messages are stored in order, so the mark is never stored before what it vouches for.
func (p *Publisher) Outages(outages []*schemas.Outage, since, until int64) error {
	for _, outage := range outages {
		if err := p.add(&schemas.Batch{Outages: []*schemas.Outage{outage}}); err != nil {
			return err
		}
	}
	if err := p.sending.Wait(); err != nil {
		return err
	}
	mark := &schemas.Outage{Kind: schemas.OutageKind_OUTAGE_KIND_LISTED, Since: since, Until: until}
	if err := p.add(&schemas.Batch{Outages: []*schemas.Outage{mark}}); err != nil {
		return err
	}
	return p.Flush()
}
