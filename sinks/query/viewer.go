package query

import "strings"

// Viewer is who asks. The zero value sees no run.
type Viewer struct {
	// Everything is for administrators.
	Everything bool
	// Person sees the runs that the people list gives to them, or to those whom they supervise.
	Person string
	// Login sees the runs of that login that the people list gives to nobody.
	Login string
}

// scope returns the one condition that decides who sees a run.
func (f *Frame) scope(viewer Viewer) string {
	if viewer.Everything {
		return "true"
	}
	own := []string{"false"}
	if viewer.Person != "" {
		person := f.Bind(viewer.Person)
		own = append(own, "ifNull(@person = "+person+", false)", "has(@supervisors, "+person+")")
	}
	if viewer.Login != "" {
		own = append(own, "@person IS NULL AND r.user = "+f.Bind(viewer.Login))
	}
	return "(" + strings.Join(own, " OR ") + ")"
}

// possibleLogins returns conditions that every run passes which the viewer may see and the filters on people choose.
// They change no answer, but spare joining the people list to everybody else's runs.
func (r Runs) possibleLogins() (conditions []string) {
	f := r.frame
	listed := func(condition string) string {
		return "r.user GLOBAL IN (SELECT login FROM login_history WHERE " + condition + ")"
	}
	if !r.viewer.Everything {
		person := f.Bind(r.viewer.Person)
		conditions = append(conditions, "(r.user = "+f.Bind(r.viewer.Login)+" OR "+
			listed("person = "+person+" OR has(supervisors, "+person+")")+")")
	}
	for _, filter := range []struct{ dimension, names string }{{"person", "[person]"}, {"supervisor", "supervisors"}} {
		wanted := ParseFilter(filter.dimension, r.filters.Values[filter.dimension]).wanted
		if !wanted.isEmpty() && !wanted.unknown && !wanted.has("") {
			conditions = append(conditions,
				listed("arrayExists(one -> ifNull("+f.inSet(wanted, "one", false)+", false), "+filter.names+")"))
		}
	}
	return conditions
}
