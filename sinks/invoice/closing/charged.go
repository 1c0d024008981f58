package closing

import (
	"bytes"

	"github.com/sluice-hpc/sluice/schemas"
)

// chargedRuns has each run of one month as it was last charged. The charges stay encoded, which takes a third of the
// memory, and lets the many that have not changed be compared as bytes.
type chargedRuns map[runKey][]byte

type runKey struct {
	cluster string
	schemas.RunKey
}

func keyOf(cluster string, c *schemas.Charge) runKey {
	return runKey{cluster, schemas.RunKey{Submit: c.Submit, ID: c.KeyId, Task: c.KeyTask, Attempt: c.Attempt}}
}

// put replaces a run's charge with a later one.
func (c chargedRuns) put(cluster string, charge *schemas.Charge) (err error) {
	if charge.Effects = nil; charge.Removed {
		delete(c, keyOf(cluster, charge))
		return nil
	}
	c[keyOf(cluster, charge)], err = charge.MarshalVT()
	return err
}

// take removes the run of a present charge, and reports whether it was charged differently. If so, before is that
// charge, or nil for a run that was never charged.
func (c chargedRuns) take(cluster string, now *schemas.Charge) (before *schemas.Charge, differs bool, err error) {
	key := keyOf(cluster, now)
	stored, found := c[key]
	if delete(c, key); !found {
		return nil, true, nil
	}
	encoded, err := now.MarshalVT()
	if err != nil || bytes.Equal(encoded, stored) {
		return nil, false, err
	}
	before = new(schemas.Charge)
	err = before.UnmarshalVTUnsafe(stored)
	return before, err == nil, err
}

func (c chargedRuns) each(visit func(cluster string, charge *schemas.Charge)) error {
	for key, stored := range c {
		charge := new(schemas.Charge)
		if err := charge.UnmarshalVTUnsafe(stored); err != nil {
			return err
		}
		visit(key.cluster, charge)
	}
	return nil
}
