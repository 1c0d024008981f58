package scrape

import "context"

// CompareClocks makes Config.Now stand for this machine's clock alone.
func (s *Scraper) CompareClocks() { s.compareClocks = true }

// TakeSnapshot does what Run does beside each scrape, even one that failed.
func (s *Scraper) TakeSnapshot(ctx context.Context) error {
	return s.snapshot(ctx, "rates", s.Source.Rates)
}
