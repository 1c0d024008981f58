package ldap

import (
	"fmt"
	"slices"
	"strings"

	"github.com/go-ldap/ldap/v3"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/sources/input"
)

// The columns that the people list has fields for. Any other is an attribute.
const (
	loginColumn      = "login"
	personColumn     = "person"
	supervisorColumn = "supervisor"
	emailColumn      = "email"
)

// listing turns a directory's entries into rows of the people list.
type listing struct {
	entries []*ldap.Entry
	columns map[string]string
	scope   string
	names   *names
	// known gives the person by the key of an entry's DN, and by each of its logins.
	known map[string]string
}

func newListing(entries []*ldap.Entry, columns map[string]string, scope string, history *schemas.People) *listing {
	l := &listing{columns: columns, scope: scope, known: map[string]string{}}
	var today []identity
	for _, entry := range entries {
		if l.first(entry, loginColumn) != "" {
			l.entries, today = append(l.entries, entry), append(today, l.identity(entry))
		}
	}
	l.names = newNames(columns[personColumn], today, history)
	for _, entry := range l.entries {
		for _, key := range append(values(entry, columns[loginColumn]), keyOf(entry.DN)) {
			l.known[key] = l.names.of(l.identity(entry))
		}
	}
	return l
}

func (l *listing) identity(entry *ldap.Entry) identity {
	return identity{l.first(entry, personColumn), l.first(entry, emailColumn), values(entry, l.columns[loginColumn])}
}

// values returns those of an attribute that are not blank.
func values(entry *ldap.Entry, attribute string) (tidy []string) {
	for _, value := range entry.GetEqualFoldAttributeValues(attribute) {
		if value = input.Tidy(value); value != "" && !slices.Contains(tidy, value) {
			tidy = append(tidy, value)
		}
	}
	return tidy
}

func (l *listing) first(entry *ldap.Entry, column string) string {
	return append(values(entry, l.columns[column]), "")[0]
}

// keyOf gives all spellings of a DN one form. It leaves any other text as it is.
func keyOf(text string) string {
	if dn, err := ldap.ParseDN(text); err == nil {
		return strings.ToLower(dn.String())
	}
	return text
}

// entryReader reads an entry by its DN. It is nil if there is none.
type entryReader func(dn string) (*ldap.Entry, error)

// supervisor returns the name for a value, which is a DN, a login or a name.
func (l *listing) supervisor(value string, read entryReader) (string, error) {
	key := keyOf(value)
	if name, found := l.known[key]; found {
		return name, nil
	}
	dn, _ := ldap.ParseDN(value) // It is nil for a name.
	if dn == nil || len(dn.RDNs) == 0 {
		return value, nil
	}
	entry, err := read(value)
	if err != nil {
		return "", err
	}
	name := dn.RDNs[0].Attributes[0].Value
	if entry != nil && l.first(entry, personColumn) != "" {
		name = l.names.ofOutsider(l.first(entry, personColumn), l.first(entry, emailColumn), name)
	}
	l.known[key] = name
	return name, nil
}

func (l *listing) people(read entryReader) (*schemas.People, error) {
	people, owners := &schemas.People{}, map[string]string{}
	for _, entry := range l.entries {
		supervisors, err := l.supervisors(entry, read)
		if err != nil {
			return nil, err
		}
		for _, login := range values(entry, l.columns[loginColumn]) {
			if other, taken := owners[login]; taken {
				return nil, fmt.Errorf("both %s and %s have the login %s; narrow base or filter",
					other, entry.DN, login)
			}
			owners[login] = entry.DN
			for _, supervisor := range supervisors {
				people.Memberships = append(people.Memberships, &schemas.Membership{
					Scope: l.scope, Login: login, Person: l.known[login], Supervisor: supervisor,
					Email: l.first(entry, emailColumn), Attributes: l.attributes(entry),
				})
			}
		}
	}
	return people, nil
}

// supervisors returns an entry's in order, or the empty one if it has none.
func (l *listing) supervisors(entry *ldap.Entry, read entryReader) (names []string, err error) {
	for _, value := range values(entry, l.columns[supervisorColumn]) {
		name, err := l.supervisor(value, read)
		if err != nil {
			return nil, err
		}
		names = append(names, name)
	}
	if slices.Sort(names); names == nil {
		return []string{""}, nil
	}
	return slices.Compact(names), nil
}

func (l *listing) attributes(entry *ldap.Entry) (attributes []*schemas.Property) {
	for column, attribute := range l.columns {
		if slices.Contains([]string{loginColumn, personColumn, supervisorColumn, emailColumn}, column) {
			continue
		}
		for _, value := range values(entry, attribute) {
			attributes = append(attributes, &schemas.Property{Name: column, Value: value})
		}
	}
	return schemas.SortedAttributes(attributes)
}
