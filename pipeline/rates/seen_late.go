package rates

import (
	"slices"

	"github.com/sluice-hpc/sluice/schemas"
)

// A scraper dates a change of weights when it sees it. The change came at some time since it last saw the old ones.

func linkBillingChanges(epochs []*Epoch) {
	for i, next := range slices.Backward(epochs[1:]) {
		if epochs[i].nextBilling = next; next.Weights == epochs[i].Weights && next.Flags == epochs[i].Flags {
			epochs[i].nextBilling = next.nextBilling
		}
	}
}

// MayHaveFollowed returns the epoch of the next weights, if those may have been in force by an instant of this epoch.
// Otherwise it returns nil.
func (e *Epoch) MayHaveFollowed(by int64) *Epoch {
	next := e.nextBilling
	if next == nil {
		return nil
	}
	change := next.Weights
	if change == e.Weights {
		change = next.Flags
	}
	if earliestEffect(change) > by {
		return nil
	}
	return next
}

// earliestEffect returns the first start that a snapshot may price.
func earliestEffect(s *schemas.Snapshot) int64 {
	if s.PreviousSeen != 0 && (s.Weights != nil || s.Flags != nil) {
		return min(s.PreviousSeen, s.Since)
	}
	return s.Since
}
