// Package schemas holds sluice's contracts: the events in the streams and the rows of the ledger, with the
// parsers of dates and job ids. Its subpackages hold the site file, the columns and the SQL.
package schemas

//go:generate sh generate.sh

import (
	"errors"
	"fmt"
	"regexp"
)

// FormatVersion is the version of the events and tables that this build
// writes. It refuses data of a later version.
const FormatVersion = 2

// Edition numbers the code that turns events into figures: the conversion, the
// GPU catalogue and the views. It rises whenever one of them changes. A newer
// edition re-prices the ledger, and an older one then stops.
const Edition = 2

// ErrIncompatible marks stored data that this build must leave alone. No retry
// can help.
var ErrIncompatible = errors.New("incompatible data")

// CheckFormat refuses data of a later format version.
func CheckFormat(what string, version int) error {
	if version > FormatVersion {
		return fmt.Errorf("%w: %s has format version %d, and this sluice reads up to %d; upgrade sluice",
			ErrIncompatible, what, version, FormatVersion)
	}
	return nil
}

// A cluster's name is one token of a NATS subject and part of a checkpoint key.
var clusterName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_-]{0,63}$`)

// CheckClusterName reports whether name can name a cluster.
func CheckClusterName(name string) error {
	if !clusterName.MatchString(name) {
		return fmt.Errorf("cluster name %q: use up to 64 letters, digits, '-' and '_'", name)
	}
	return nil
}
