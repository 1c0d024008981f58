package report_test

import (
	"cmp"
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sinks/report"
)

// node is an association in a tree that is walked as Slurm's manual describes.
type node struct {
	*schemas.Association
	children                    []*node
	usage, share, level, factor float64
}

func (n *node) shares() (total float64) {
	for _, child := range n.children {
		total += float64(child.Shares)
	}
	return total
}

func (n *node) sum() float64 {
	for _, child := range n.children {
		n.usage += child.sum()
	}
	return n.usage
}

// classic hands down shares and effective usage.
func (n *node) classic(total, effective float64, flags *schemas.Flags, top bool) {
	var sharing float64
	for _, child := range n.children {
		sharing += child.usage * one(!child.SharesFromParent)
	}
	for _, child := range n.children {
		fraction, own := float64(child.Shares)/max(n.shares(), 1), child.usage/total
		if child.level = fraction / (child.usage / n.usage); child.usage == 0 {
			child.level = math.Inf(1)
		}
		switch {
		case child.SharesFromParent:
			fraction, child.level, own = 1, math.Inf(1), effective
		case child.Shares == 0:
			child.level = 0
		case top || flags.DepthOblivious && own == 0:
		case flags.DepthOblivious:
			above, local, k := effective/n.share, child.usage/sharing/fraction, 1.
			if math.Log(above)*math.Log(local) < 0 {
				k = 1 / (1 + math.Pow(5*math.Log(above), 2))
			}
			own = above * math.Pow(local, k) * n.share * fraction
		default:
			own += (effective - own) * fraction
		}
		if child.share = n.share * fraction; child.share > 0 {
			child.factor = math.Exp2(-own / child.share / flags.DampeningFactor)
		}
		child.classic(total, own, flags, false)
	}
}

// fairTree ranks the users under some siblings.
type fairTree struct{ users, left, rank float64 }

func (f *fairTree) visit(siblings []*node, tied bool) {
	siblings = slices.Clone(siblings)
	slices.SortStableFunc(siblings, func(a, b *node) int {
		return cmp.Or(cmp.Compare(b.level, a.level), cmp.Compare(one(a.User == ""), one(b.User == "")))
	})
	for i := 0; i < len(siblings); i++ {
		n := siblings[i]
		if i > 0 {
			tied = siblings[i-1].level == n.level
		}
		if n.User != "" {
			if !tied {
				f.rank = f.left
			}
			n.factor, f.left = f.rank/f.users, f.left-1
			continue
		}
		pooled := slices.Clone(n.children)
		for ; i+1 < len(siblings) && siblings[i+1].level == n.level; i++ {
			pooled = append(pooled, siblings[i+1].children...)
		}
		f.visit(pooled, tied)
	}
}

func (w *world) associations() []*schemas.Association {
	list := []*schemas.Association{
		{Account: "root", Shares: 1}, {Account: "root", User: "root", Shares: 1},
		{Account: "faculty", Parent: "root", Shares: 10},
		{Account: "folder", Parent: "faculty", SharesFromParent: true},
		{Account: "lab_gpu", Parent: "folder", Shares: 7}, {Account: "lab_cpu", Parent: "faculty", Shares: 2},
		{Account: "other", Parent: "root", Shares: 5}, {Account: "idle", Parent: "root", Shares: 3},
		{Account: "unused", Parent: "root", Shares: 1},
		{Account: "lab_gpu", User: "ada", Partition: "dev", Shares: 1},
	}
	for _, account := range []string{"lab_gpu", "lab_cpu", "other", "idle", "unused"} {
		for _, user := range []string{"ada", "bob", "cy", w.awkwardLogin, "new"} {
			shares := pick[uint32](w, 0, 1, 1, 4, 9)
			list = append(list, &schemas.Association{
				Account: account, User: user, Shares: shares, SharesFromParent: shares == 0 && pick(w, true, false),
			})
		}
	}
	return list
}

// fairShare works out each user's row. High QOS counts double from a time on.
func (w *world) fairShare(list []*schemas.Association, flags *schemas.Flags, doubled, at int64) sheet {
	nodes := map[string]*node{}
	for _, a := range list {
		nodes[a.Account+"|"+a.User+"|"+a.Partition] = &node{Association: a}
	}
	tree := &fairTree{}
	for _, a := range list {
		n, parent := nodes[a.Account+"|"+a.User+"|"+a.Partition], nodes[cmp.Or(a.Parent, a.Account)+"||"]
		if parent.SharesFromParent {
			parent = nodes[parent.Parent+"||"]
		}
		if tree.users += one(a.User != ""); n != parent && (a.User != "" || !a.SharesFromParent) {
			parent.children = append(parent.children, n)
		}
	}
	var reset int64
	if flags.UsageResetPeriod == "MONTHLY" {
		paris, _ := schemas.LoadZone("Europe/Paris")
		local := time.Unix(at, 0).In(paris)
		reset = time.Date(local.Year(), local.Month(), 1, 0, 0, 0, 0, paris).Unix()
	}
	decayed := func(from, to int64) float64 {
		from, to, h := max(from, reset), min(to, at), float64(flags.HalfLife)
		if h == 0 || to <= from {
			return float64(max(to-from, 0))
		}
		return h / math.Ln2 * (math.Exp2(float64(to-at)/h) - math.Exp2(float64(from-at)/h))
	}
	for _, r := range w.only(func(r *run) bool { return r.cluster == "a" && r.Start != 0 && r.Until > r.Start }) {
		key := r.Job.Account + "|" + r.Job.User + "|"
		seconds := decayed(r.Start, r.Until) + one(r.Job.Qos == "high")*decayed(max(r.Start, doubled), r.Until)
		cmp.Or(nodes[key+r.Job.Partition],
			nodes[key]).usage += orZero(r.Billing) * seconds * float64(r.Elapsed()) / float64(r.Until-r.Start)
	}
	root := nodes["root||"]
	root.share = 1
	root.classic(root.sum(), 1, flags, true)
	if tree.left = tree.users; !flags.NoFairTree {
		tree.visit(root.children, false)
	}
	want := sheet{}
	for key, n := range nodes {
		if n.User != "" {
			want[key] = figures{"usage": n.usage, "share": n.share, "factor": n.factor}
		}
	}
	return want
}

// withKnownUsage reads a usage of nothing but unknowns as the 0 that the tree takes it for.
func withKnownUsage(rows []row) []row {
	for _, r := range rows {
		if r["usage"] == null && r.number("unknown_seconds") > 0 {
			r["usage"] = "0"
		}
	}
	return rows
}

func TestFairShareEqualsPlainGo(t *testing.T) {
	eachWorld(t, func(t *testing.T, w *world) {
		list, doubled := w.associations(), w.instant()
		qos := func(since int64, factor float64) *schemas.Snapshot {
			return &schemas.Snapshot{
				Since: since, Qos: &schemas.QosList{Qos: []*schemas.Qos{{Name: "high", UsageFactor: factor}}},
			}
		}
		w.configure("a", "timezone: Europe/Paris", qos(1, 1), qos(doubled, 2),
			&schemas.Snapshot{Since: 1, Associations: &schemas.Associations{Associations: list[:12]}},
			&schemas.Snapshot{Since: w.begin, Associations: &schemas.Associations{Associations: list}})
		var flags *schemas.Flags
		for i, formula := range []*schemas.Flags{{NoFairTree: true}, {NoFairTree: true, DepthOblivious: true}, {}} {
			flags = formula
			flags.HalfLife, flags.DampeningFactor = pick[int64](w, 0, 3*day, 7*day), pick(w, 1., 3)
			flags.UsageResetPeriod = pick(w, "", "MONTHLY")
			w.publish("a", &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{{Since: int64(2 + i), Flags: flags}}})
			at := w.question("").to
			got := w.ask(report.FairShare, "cluster=a", "at="+stamp(at, nil))
			requireSheet(t, w.fairShare(list, flags, doubled, at), withKnownUsage(got), "account", "user", "partition")
		}

		q, want := w.question("week"), sheet{}
		for _, period := range q.periods() {
			for key, f := range w.fairShare(list, flags, doubled, period.to) {
				want[stamp(period.to, q.zone)+"|"+key] = f
			}
		}
		requireSheet(t, want, withKnownUsage(w.ask(report.FairShareHistory, q.pairs("cluster=a")...)), "at", "account",
			"user", "partition")
	})
}

func TestFairShareSaysWhatItCannotKnow(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	start := unix("2025-01-01")
	tree := &schemas.Snapshot{Since: start + day,
		Associations: &schemas.Associations{Associations: []*schemas.Association{
			{Account: "root", Shares: 1}, {Account: "lab", Parent: "root", Shares: 1},
			{Account: "lab", User: "ada", Shares: 1}, {Account: "lab", User: "bob", Shares: 3},
		}}}
	s.configure("a", "timezone: UTC", proto.CloneOf(tree)) // a book condenses the snapshot that it is given
	s.configure("b", "accounts: [lab]", proto.CloneOf(tree))
	partial, gone := ranFor(2, start, hour), ranFor(3, start+10*day, hour)
	partial.cluster, gone.Job.User = "b", "cy"
	s.write(ranFor(1, start, hour), partial, gone)
	columns := []string{"user", "factor", "recovered_at", "reason"}

	// Ada has all the usage and a quarter of the shares: two half-lives.
	assert.Equal(t, []string{"ada|0.5|2025-01-17T00:00:00Z|NULL", "bob|1|2025-01-03T00:00:00Z|NULL"},
		keysOf(s.ask(report.FairShare, "cluster=a", "at=2025-01-03"), columns...))
	assert.Equal(t, []string{"ada|NULL|NULL|no_shares"},
		keysOf(s.ask(report.FairShare, "cluster=a", "at=2025-01-01T12:00:00Z"), columns...))
	assert.Equal(t, []string{"ada|NULL|NULL|some_associations_only"},
		keysOf(s.ask(report.FairShare, "cluster=a", "at=2025-02-01", "user=ada"), columns...),
		"a coordinator's list lacks root, and somebody who ran jobs")
	assert.Equal(t, "ada|NULL|NULL|some_accounts_only",
		s.ask(report.FairShare, "cluster=b", "at=2025-01-03")[0].key(columns...))

	both := s.ask(report.FairShare, "measure=rgu", "at=2025-01-08T00:30:00Z", "by=account")
	assert.Equal(t, []string{"lab|NULL|several_clusters"}, keysOf(both, "account", "factor", "reason"))
	assert.InEpsilon(t, 2*2*hour/2, both[0].number("usage"), 1e-5)
	_, err := s.prepare(report.FairShare)
	require.ErrorContains(t, err, "name one of a, b")

	// Under PrivateData=users, sacctmgr gives a login its own rows, or a coordinator those of the account.
	whole := tree.Associations.Associations
	withRoot := append(slices.Clone(whole), &schemas.Association{Account: "root", User: "root"})
	s.publish("a", &schemas.RatesEvent{Snapshots: []*schemas.Snapshot{
		{Since: start + 18*day, Associations: &schemas.Associations{Associations: withRoot}},
		{Since: start + 19*day, Associations: &schemas.Associations{Associations: whole[:3]}},
		{Since: start + 20*day, Associations: &schemas.Associations{Associations: whole[2:3]}},
		{Since: start + 21*day, Associations: &schemas.Associations{Associations: whole[1:]}},
		{Since: start + 22*day, Associations: &schemas.Associations{Associations: withRoot},
			Flags: &schemas.Flags{BasicPriority: true}},
	}})
	assert.Equal(t, []string{"cy|NULL|NULL|no_association"},
		keysOf(s.ask(report.FairShare, "cluster=a", "at=2025-01-19", "user=cy"), columns...))
	for at, want := range map[string]string{
		"2025-01-21": "NULL|NULL|some_associations_only", "2025-01-22": "NULL|NULL|some_associations_only",
		"2025-01-20": "NULL|NULL|some_associations_only", "2025-01-23": "0.25|NULL|priority_basic",
	} {
		got := s.ask(report.FairShare, "cluster=a", "at="+at, "user=ada")
		assert.Equal(t, []string{want}, keysOf(got, "share", "factor", "reason"), at)
	}
}
