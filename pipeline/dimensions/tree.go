package dimensions

import (
	"cmp"
	"maps"
	"slices"

	"github.com/sluice-hpc/sluice/pipeline/rates"
	"github.com/sluice-hpc/sluice/schemas"
)

// member is a user of an account, or with no user the account itself.
type member struct{ account, user string }

func compareMembers(a, b member) int {
	return cmp.Or(cmp.Compare(a.account, b.account), cmp.Compare(a.user, b.user))
}

// tree is Slurm's associations at one instant.
type tree struct {
	// associations has a member's general association first, and then those for partitions.
	associations map[member][]*schemas.Association
	// users and children are, by account, its members and the accounts right below it.
	users, children map[string]map[string]bool
}

func newTree() *tree {
	return &tree{map[member][]*schemas.Association{}, map[string]map[string]bool{}, map[string]map[string]bool{}}
}

// account returns an account's own association, or nil.
func (t *tree) account(name string) *schemas.Association {
	if own := t.associations[member{account: name}]; len(own) > 0 {
		return own[0]
	}
	return nil
}

// lineage returns an account and those above it, from the bottom up.
func (t *tree) lineage(account string) (names []string) {
	const deepest = 64
	for account != "" && len(names) < deepest && !slices.Contains(names, account) {
		names, account = append(names, account), t.account(account).GetParent()
	}
	return names
}

// below returns the accounts under one, at any depth, in order.
func (t *tree) below(account string) []string {
	found := map[string]bool{account: true}
	for open := []string{account}; len(open) > 0; open = open[1:] {
		for child := range t.children[open[0]] {
			if !found[child] && t.account(child).GetParent() == open[0] {
				found[child], open = true, append(open, child)
			}
		}
	}
	delete(found, account)
	return slices.Sorted(maps.Keys(found))
}

// apply makes a change, and adds to affected the members whose own associations or place in the tree it alters.
func (t *tree) apply(change rates.AssociationChange, affected map[member]bool) {
	accounts := map[string]bool{}
	for _, a := range slices.Concat(change.Dropped, change.Added) {
		if affected[member{a.Account, a.User}] = true; a.User == "" {
			accounts[a.Account] = true
		}
	}
	t.addRelatives(accounts, affected)
	for _, a := range change.Dropped {
		key := member{a.Account, a.User}
		t.associations[key] = slices.DeleteFunc(t.associations[key], func(b *schemas.Association) bool {
			return a == b
		})
	}
	for _, a := range change.Added {
		key := member{a.Account, a.User}
		t.associations[key] = append(t.associations[key], a)
		slices.SortStableFunc(t.associations[key], schemas.CompareAssociations)
		if include(t.users, a.Account, a.User); a.User == "" {
			include(t.children, a.Parent, a.Account)
		}
	}
	t.addRelatives(accounts, affected)
}

// addRelatives adds the accounts above some accounts, and every member in or under them.
func (t *tree) addRelatives(accounts map[string]bool, affected map[member]bool) {
	for account := range accounts {
		for _, above := range t.lineage(account) {
			affected[member{account: above}] = true
		}
		for _, name := range append(t.below(account), account) {
			for user := range t.users[name] {
				affected[member{name, user}] = true
			}
		}
	}
}

func include(sets map[string]map[string]bool, key, name string) {
	if sets[key] == nil {
		sets[key] = map[string]bool{}
	}
	sets[key][name] = true
}

// memberRows gives a member's rows in an epoch.
type memberRows[Row any] func(*tree, member) []Row

// overAssociations lists the rows of each member, each once for as long as it holds. It works out again only those
// that a change affects, so that its cost follows the changes and not the size of the tree. In each of the epochs,
// which start at time 0, rowsIn may give other rows for everybody.
func overAssociations[Row comparable](
	cluster *rates.Cluster, epochs []*rates.Epoch, rowsIn func(*rates.Epoch) memberRows[Row],
) []dated[Row] {
	var all []dated[Row]
	var rowsOf memberRows[Row]
	t, open := newTree(), map[member]map[Row]int{}
	changes := slices.Collect(cluster.AssociationChanges())
	for len(changes)+len(epochs) > 0 {
		now, affected := int64(schemas.LatestTime), map[member]bool{}
		if len(changes) > 0 {
			now = changes[0].Since
		}
		if len(epochs) > 0 && epochs[0].Since <= now {
			now, rowsOf, epochs = epochs[0].Since, rowsIn(epochs[0]), epochs[1:]
			for key := range t.associations {
				affected[key] = true
			}
		}
		for ; len(changes) > 0 && changes[0].Since == now; changes = changes[1:] {
			t.apply(changes[0], affected)
		}
		for _, key := range slices.SortedFunc(maps.Keys(affected), compareMembers) {
			all, open[key] = carryOn(all, open[key], rowsOf(t, key), now)
		}
	}
	return all
}
