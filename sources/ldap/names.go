package ldap

import (
	"slices"
	"strings"

	"github.com/sluice-hpc/sluice/schemas"
)

// commonNames are the attributes that two people may share, unlike an employee's number.
var commonNames = []string{"cn", "commonname", "displayname", "gecos", "name", "sn"}

// identity is what an entry says of who it is. It has at least one login.
type identity struct {
	name, email string
	logins      []string
}

// names keeps namesakes apart, who would otherwise be charged for each other's jobs, and see them. Two holders of one
// name are the same person only if they have the same address. Otherwise a login is added: Wei Wang (wwang2).
type names struct {
	// mayBeShared is false if the names come from an attribute that is unique.
	mayBeShared bool
	// emails has, for each name, the address of each entry that has it, and of each login that had it before.
	emails map[string][]string
	// latest has the last row of each login that the list has, or had.
	latest map[string]*schemas.Membership
}

func newNames(attribute string, today []identity, history *schemas.People) *names {
	n := &names{
		mayBeShared: slices.Contains(commonNames, strings.ToLower(attribute)),
		emails:      map[string][]string{}, latest: map[string]*schemas.Membership{},
	}
	nameToday := map[string]string{}
	for _, entry := range today {
		n.emails[entry.name] = append(n.emails[entry.name], entry.email)
		for _, login := range entry.logins {
			nameToday[login] = entry.name
		}
	}
	for _, row := range history.GetMemberships() {
		if row.From >= n.latest[row.Login].GetFrom() {
			n.latest[row.Login] = row
		}
		if nameToday[row.Login] != row.Person {
			n.emails[row.Person] = append(n.emails[row.Person], row.Email)
		}
	}
	return n
}

// of returns the person of one of today's entries. Somebody who is in the list keeps their name when a namesake comes
// or goes, and with it their past.
func (n *names) of(entry identity) string {
	login := entry.logins[0]
	qualified := entry.name + " (" + login + ")"
	switch current := n.latest[login].GetPerson(); {
	case entry.name == "":
		return login
	case current == entry.name || current == qualified:
		return current
	case len(n.emails[entry.name]) > 1 && n.hasNamesake(entry.name, entry.email):
		return qualified
	}
	return entry.name
}

// ofOutsider returns the name of a supervisor whom the search did not give. qualifier tells them from a namesake.
func (n *names) ofOutsider(name, email, qualifier string) string {
	// Without an address, it may well be a second entry of the same person, so only another address counts.
	if email != "" && n.hasNamesake(name, email) {
		return name + " (" + qualifier + ")"
	}
	return name
}

func (n *names) hasNamesake(name, email string) bool {
	return n.mayBeShared && slices.ContainsFunc(n.emails[name], func(other string) bool {
		return other == "" || !strings.EqualFold(other, email)
	})
}
