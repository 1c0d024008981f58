package schemas

import (
	"cmp"
	"strings"
)

// Word returns the origin as views and commands show it.
func (o Origin) Word() string { return strings.ToLower(strings.TrimPrefix(o.String(), "ORIGIN_")) }

// Word returns the mode as views and commands show it; empty if it is unknown.
func (m BillingMode) Word() string {
	if m == BillingMode_BILLING_MODE_UNKNOWN {
		return ""
	}
	return strings.ToLower(strings.TrimPrefix(m.String(), "BILLING_MODE_"))
}

// Parts names the timelines that the snapshot replaces.
func (s *Snapshot) Parts() []string {
	var parts []string
	for _, part := range []struct {
		name    string
		present bool
	}{
		{"weights", s.Weights != nil}, {"flags", s.Flags != nil}, {"nodes", s.Nodes != nil},
		{"associations", s.Associations != nil || s.AssociationEdit != nil}, {"qos", s.Qos != nil},
		{"consumables", s.Consumables != nil},
	} {
		if part.present {
			parts = append(parts, part.name)
		}
	}
	return parts
}

// Prices reports whether the snapshot has a part that the figures of runs rest on. A QOS's MaxWall bounds how long
// an open run counts, so only the associations are no such part.
func (s *Snapshot) Prices() bool {
	return s.Weights != nil || s.Flags != nil || s.Nodes != nil || s.Qos != nil || s.Consumables != nil
}

// CompareAssociations orders associations by account, user and partition.
func CompareAssociations(a, b *Association) int {
	return cmp.Or(cmp.Compare(a.Account, b.Account), cmp.Compare(a.User, b.User), cmp.Compare(a.Partition, b.Partition))
}
