package sheets

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

const (
	memberCluster = iota + 1
	memberDomain
	memberLogin
	memberPerson
	memberSupervisor
	memberGroup
	memberSplit
	memberFrom
	memberTo
	memberEmail
)

var peopleColumns = input.Columns{
	"cluster": memberCluster, "clustername": memberCluster, "scope": memberCluster,
	"clusterordomain": memberCluster, "domain": memberDomain,
	"login": memberLogin, "user": memberLogin, "username": memberLogin,
	"person": memberPerson, "name": memberPerson,
	"supervisor": memberSupervisor, "pi": memberSupervisor, "grouporsupervisor": memberSupervisor, "group": memberGroup,
	"split": memberSplit, "share": memberSplit, "fraction": memberSplit, "weight": memberSplit,
	"from": memberFrom, "since": memberFrom, "start": memberFrom, "startdate": memberFrom,
	"to": memberTo, "until": memberTo, "end": memberTo, "enddate": memberTo,
	"email": memberEmail, "mail": memberEmail, "emailaddress": memberEmail,
}

// member is a row of the table of people.
type member struct {
	*schemas.Membership
	line int
}

// ReadPeople reads cluster,login,person,supervisor,split,from,to,email, of which only
// login and person are needed. Any other column is kept as an attribute.
func ReadPeople(r io.Reader, opts input.Options) (*schemas.People, error) {
	var members []member
	periods := newPeriods(opts.EndDates)
	const header = "cluster,login,person,supervisor,split,from,to,email"
	err := eachRow(r, opts, header, peopleColumns, []int{memberLogin, memberPerson}, func(r *row) {
		m := &schemas.Membership{
			Scope: cmp.Or(r.scope(memberCluster), r.scope(memberDomain)),
			Login: r.name(memberLogin), Person: r.name(memberPerson),
			Supervisor: cmp.Or(r.name(memberSupervisor), r.name(memberGroup)), Split: r.split(),
			Attributes: r.attributes(),
		}
		if !r.empty(memberEmail) {
			m.Email = r.name(memberEmail)
		}
		if m.Login == "" || m.Person == "" {
			r.fail("a row needs a login and a person")
		}
		m.From, m.To = periods.read(r, strings.ToLower(m.Scope)+" "+m.Login, memberFrom, memberTo)
		members = append(members, member{m, r.Line})
	})
	if err = cmp.Or(err, periods.check()); err != nil {
		return nil, opts.Wrap(err)
	}
	slices.SortStableFunc(members, compareMembers)
	members = joinRepeats(members)
	people := &schemas.People{}
	var faults []error
	for rest := members; len(rest) > 0 && len(faults) < maxFaults; {
		n := 1
		for n < len(rest) && rest[n].Login == rest[0].Login {
			n++
		}
		if err := checkLogin(rest[:n]); err != nil {
			faults = append(faults, err)
		}
		rest = rest[n:]
	}
	if len(faults) > 0 {
		return nil, opts.Wrap(errors.Join(faults...))
	}
	for _, m := range members {
		people.Memberships = append(people.Memberships, m.Membership)
	}
	return people, nil
}

func compareMembers(a, b member) int {
	return cmp.Or(strings.Compare(a.Login, b.Login),
		strings.Compare(strings.ToLower(a.Scope), strings.ToLower(b.Scope)),
		cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To),
		strings.Compare(a.Person, b.Person), strings.Compare(a.Supervisor, b.Supervisor), cmp.Compare(a.Split, b.Split))
}

// joinRepeats makes one row of sorted rows that differ only in their further columns, and keeps all their values.
func joinRepeats(members []member) (joined []member) {
	for _, m := range members {
		if len(joined) == 0 || compareMembers(joined[len(joined)-1], m) != 0 {
			joined = append(joined, m)
			continue
		}
		first := joined[len(joined)-1]
		first.Email, first.Attributes = cmp.Or(first.Email, m.Email), append(first.Attributes, m.Attributes...)
	}
	for _, m := range joined {
		m.Attributes = schemas.SortedAttributes(m.Attributes)
	}
	return joined
}

// attributes returns the row's further columns that have a heading and a value.
func (r *row) attributes() (attributes []*schemas.Property) {
	for heading, cell := range r.Others() {
		if name := schemas.AttributeName(heading); name != "" && cell != "" && input.Word(name) != "email" {
			r.err = cmp.Or(r.err, checkEncoding(cell))
			attributes = append(attributes, &schemas.Property{Name: name, Value: cell})
		}
	}
	if len(attributes) > schemas.MaxAttributes {
		r.fail("a row may have at most %d further columns", schemas.MaxAttributes)
	}
	return attributes
}

// split reads 0.5, 50% or 1/2, and gives 0 for an empty cell.
func (r *row) split() float64 {
	if r.empty(memberSplit) {
		return 0
	}
	text, whole := r.Cell(memberSplit), "1"
	if number, isPercent := strings.CutSuffix(text, "%"); isPercent {
		text, whole = number, "100"
	} else if number, denominator, isFraction := strings.Cut(text, "/"); isFraction {
		text, whole = number, denominator
	}
	numerator, numeratorErr := r.Number(text)
	denominator, denominatorErr := r.Number(whole)
	r.check(memberSplit, cmp.Or(numeratorErr, denominatorErr))
	if numerator == 0 || numerator > denominator {
		r.fail("a split of %s is not above 0 and at most the whole: write 0.5, 50%% or 1/2", r.Cell(memberSplit))
	}
	return numerator / denominator
}

// maxRowsOfLogin bounds the comparison of a login's rows with one another.
const maxRowsOfLogin = 1000

// checkLogin looks at the rows that hold at each date on which one begins.
func checkLogin(rows []member) error {
	if len(rows) > maxRowsOfLogin {
		return fmt.Errorf("login %s has more than %d rows", rows[0].Login, maxRowsOfLogin)
	}
	for _, begun := range rows {
		stated := 0.0
		for _, m := range rows {
			if !strings.EqualFold(m.Scope, begun.Scope) || m.From > begun.From || m.To != 0 && m.To <= begun.From {
				continue
			}
			lines := func() string {
				return fmt.Sprintf("lines %d and %d", min(m.line, begun.line), max(m.line, begun.line))
			}
			switch {
			case m.Person != begun.Person:
				return fmt.Errorf("%s give login %s to both %s and %s at the same time",
					lines(), m.Login, m.Person, begun.Person)
			case m.Supervisor == begun.Supervisor && m.line != begun.line:
				return fmt.Errorf("%s both give login %s to %q at the same time", lines(), m.Login, m.Supervisor)
			}
			stated += m.Split
		}
		if stated > 1+1e-9 {
			return fmt.Errorf("line %d: the splits of login %s add up to %.4g, more than the whole",
				begun.line, begun.Login, stated)
		}
	}
	return nil
}
