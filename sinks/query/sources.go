package query

import (
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/columns"
)

// UseSlices lets the frame read rollups, and pass over the slices that lie outside its period. It comes before
// SetFacts. peopleChanges returns the rows of PeopleChanges, and is called only if the answer depends on people.
func (f *Frame) UseSlices(all []Slice, peopleChanges func() []PeopleChange) {
	f.known, f.peopleChanges = all, peopleChanges
}

// CanUseSlices reports whether UseSlices might have made the statement cheaper.
func (f *Frame) CanUseSlices() bool { return f.readsPeriod && f.facts.Surveyed }

// PeopleChange is an instant at which some login came to be somebody else's, or to have other supervisors.
type PeopleChange struct {
	// Cluster is empty for all.
	Cluster string `ch:"cluster"`
	At      uint32 `ch:"at"`
}

// PeopleChanges selects each PeopleChange.
var PeopleChanges = Query{SQL: "SELECT DISTINCT cluster, toUInt32(since) AS at FROM login_history WHERE since > 0"}

// chooseSlices keeps the slices whose runs may have waited or run in a period.
func (f *Frame) chooseSlices(p Period) {
	if f.known == nil {
		return
	}
	f.relevant = slices.DeleteFunc(slices.Clone(f.known), func(s Slice) bool {
		over := s.IsSurveyed(f.definition) && !s.Open && int64(s.Until) <= p.From.Unix()
		return over || !s.monthStart(0).Before(p.To)
	})
	f.chosen = InSlices("r.cluster", MonthOfRun, KeysOf(f.relevant))
}

// grouping is one way in which a question groups the time that runs ran.
type grouping struct {
	by []string
	// wholeTime sums over the whole frame, and not over each period.
	wholeTime bool
}

// plan says where the sums of some groupings come from. Each slice is read either live or from rollups, never both.
type plan struct {
	// sources has a rollup for each grouping, and rolled the slices that are read from those.
	sources []*rollup
	rolled  []Slice
	// live sums the rest of the runs. It is nil if there are none.
	live *summary
}

// plan takes, for each grouping, the rollup that is exact for the most runs, and of equals the smallest.
func (s *summary) plan(groupings ...grouping) plan {
	relevant := s.runs.relevantSlices()
	p := plan{rolled: s.rollable(relevant), live: s}
	for _, g := range groupings {
		var best []Slice
		var source *rollup
		for _, u := range rollups {
			if !u.hasDimensions(s.runs.dimensions(g.by)) {
				continue
			}
			if exact := s.aligned(u, g, p.rolled); countRuns(exact) > countRuns(best) {
				best, source = exact, u
			}
		}
		p.sources, p.rolled = append(p.sources, source), best
	}
	rolled := map[SliceKey]bool{}
	for _, one := range p.rolled {
		rolled[one.SliceKey] = true
	}
	if p.rolled = slices.DeleteFunc(p.rolled, func(one Slice) bool { return !one.hasRun() }); len(p.rolled) == 0 {
		return plan{live: s}
	}
	rest := slices.DeleteFunc(relevant, func(one Slice) bool { return rolled[one.SliceKey] })
	if p.live = nil; len(rest) > 0 {
		live, frame := *s, *s.runs.frame
		frame.chosen = InSlices("r.cluster", MonthOfRun, KeysOf(rest))
		live.runs.frame, p.live = &frame, &live
	}
	return p
}

func countRuns(in []Slice) (runs uint64) {
	for _, s := range in {
		runs += s.Runs
	}
	return runs
}

// relevantSlices returns those of the frame's slices that pass the filter on clusters.
func (r Runs) relevantSlices() []Slice {
	wanted := ParseFilter("cluster", r.filters.Values["cluster"])
	return slices.DeleteFunc(slices.Clone(r.frame.relevant), func(s Slice) bool {
		return !wanted.Matches(s.Cluster)
	})
}

// dimensions returns those by which runs are grouped, filtered or scoped.
func (r Runs) dimensions(by []string) []string {
	used := slices.Concat(by, r.whereOn)
	for name, values := range r.filters.Values {
		if len(values) > 0 {
			used = append(used, name)
		}
	}
	if !r.viewer.Everything || r.filters.Listed {
		used = append(used, "person")
	}
	return used
}

func isOfPeople(dimension string) bool {
	declared, _ := columns.Dimensions.Find(dimension)
	return declared.Join == columns.JoinPeople
}

// storedDimensions returns those that a rollup needs for some others. People are found by their logins.
func storedDimensions(names []string) (needed []string) {
	for _, name := range names {
		if isOfPeople(name) {
			name = "user"
		}
		needed = append(needed, name)
	}
	return needed
}

func (u *rollup) hasDimensions(names []string) bool {
	return !slices.ContainsFunc(storedDimensions(names), func(name string) bool {
		return name != "cluster" && !slices.Contains(u.by, name)
	})
}

// stored returns the measure of the rollups that has the same sums as one that is asked for.
func (s *summary) stored(m columns.Measure) (columns.Measure, bool) {
	all := storedMeasures(s.runs.frame.facts.Measured)
	i := slices.IndexFunc(all, func(kept columns.Measure) bool {
		return kept.SQL == m.SQL && !m.Queued && kept.Kind == storedKind(m)
	})
	return all[max(i, 0)], i >= 0
}

// rollable returns the slices whose rollups are current, and keep apart all that the question does, time aside.
func (s *summary) rollable(relevant []Slice) []Slice {
	r, f := s.runs, s.runs.frame
	if len(relevant) == 0 || len(r.where) > len(r.whereOn) || len(r.joins) > 0 || len(r.defined) > 0 {
		return nil
	}
	var needed []columns.Measure
	for _, m := range s.measures {
		if kept, found := s.stored(m); found {
			needed = append(needed, kept)
		} else if s.sums(m, Running) {
			return nil
		}
	}
	var changes []PeopleChange
	if slices.ContainsFunc(r.dimensions(s.by), isOfPeople) {
		changes = f.peopleChanges()
	}
	byModel, byCoverage := r.dividesModels(Running, s.by), s.has(columns.Mean) || f.cutAtCoverage
	return slices.DeleteFunc(slices.Clone(relevant), func(one Slice) bool {
		return !one.IsSurveyed(f.definition) || !one.hasRollups() || byModel && one.Mixed ||
			byCoverage && !slices.ContainsFunc(f.facts.Coverage, one.liesWithin) ||
			slices.ContainsFunc(changes, one.straddles) ||
			slices.ContainsFunc(needed, func(m columns.Measure) bool { return !one.holds(m) })
	})
}

func (s Slice) liesWithin(span Span) bool {
	return span.Cluster == s.Cluster && span.Since.Unix() <= int64(s.Since) && int64(s.Until) <= span.Until.Unix()
}

// straddles reports whether the slice may have runs on both sides of a change.
func (s Slice) straddles(change PeopleChange) bool {
	return (change.Cluster == "" || change.Cluster == s.Cluster) && s.Since < change.At && change.At <= s.LastStart
}

// aligned returns the slices in which no boundary of the question falls inside a cell of a rollup.
func (s *summary) aligned(u *rollup, g grouping, candidates []Slice) []Slice {
	boundaries := s.runs.frame.boundaries
	if g.wholeTime {
		boundaries = []int64{boundaries[0], boundaries[len(boundaries)-1]}
	}
	zones := map[string]*time.Location{}
	return slices.DeleteFunc(slices.Clone(candidates), func(one Slice) bool {
		zone, loaded := zones[one.Zone]
		if !loaded {
			zone, _ = schemas.LoadZone(one.Zone) // A zone that only the builder's machine knows stays nil.
			zones[one.Zone] = zone
		}
		first, _ := slices.BinarySearch(boundaries, int64(one.Since)+1)
		end, _ := slices.BinarySearch(boundaries, int64(one.Until))
		return zone == nil || slices.ContainsFunc(boundaries[first:max(first, end)], func(boundary int64) bool {
			return u.period(boundary, zone).start(0) != boundary
		})
	})
}
