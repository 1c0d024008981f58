package site

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"time"

	"github.com/sluice-hpc/sluice/schemas"
)

// LDAP says how to read the people list from a directory. It is never published.
type LDAP struct {
	URL  string `yaml:"url,omitempty"`
	Base string `yaml:"base,omitempty"`
	// Filter picks the entries; by default, all that have a login.
	Filter string `yaml:"filter,omitempty"`
	// Attributes gives, for each column of the people list, the attribute that holds it.
	Attributes map[string]string `yaml:"attributes,omitempty"`
	// Cluster is the cluster or the domain on which the logins hold; empty for all.
	Cluster string `yaml:"cluster,omitempty"`
	// Interval is how often `run` asks; the default is an hour.
	Interval time.Duration `yaml:"interval,omitempty"`
	// PageSize is how many entries are asked for at once; the default is 500.
	PageSize uint32 `yaml:"page_size,omitempty"`
	// IgnoreReferrals accepts an answer that points to other servers for a part of the tree.
	IgnoreReferrals bool `yaml:"ignore_referrals,omitempty"`

	BindDN       string `yaml:"bind_dn,omitempty"`
	PasswordFile string `yaml:"password_file,omitempty"`
	// CAFile holds the certificates that vouch for the server, in PEM.
	CAFile string `yaml:"ca_file,omitempty"`
	// Plaintext does without StartTLS on an ldap:// address of another machine.
	Plaintext bool `yaml:"plaintext,omitempty"`
}

var ldapAttribute = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9;-]*$`)

// Validate checks the settings without reading their files.
func (l LDAP) Validate() error {
	if reflect.ValueOf(l).IsZero() {
		return nil
	}
	var f faults
	// The URL is not quoted: it may hold a password, though it must not.
	address, err := url.Parse(l.URL)
	isLDAP := err == nil && (address.Scheme == "ldap" || address.Scheme == "ldaps") && address.Hostname() != ""
	f.require(isLDAP && address.User == nil && address.RawQuery == "" && len(address.Path) <= 1,
		"url: give ldap://HOST or ldaps://HOST, with no login or base; those go in bind_dn and base")
	f.require(l.Base != "", "base is missing")
	f.require(l.Interval == 0 || l.Interval >= time.Second, "interval must be 1s or more")
	f.require((l.BindDN == "") == (l.PasswordFile == ""), "give bind_dn and password_file together")
	f.require(!l.Plaintext || l.CAFile == "", "give plaintext or ca_file, not both")
	f.require(len(l.Attributes) <= schemas.MaxAttributes,
		fmt.Sprint("attributes: name at most ", schemas.MaxAttributes))
	seen := map[string]bool{}
	for _, column := range slices.Sorted(maps.Keys(l.Attributes)) {
		name := schemas.AttributeName(column)
		f.require(!slices.Contains([]string{"", "cluster", "split", "from", "to"}, name),
			fmt.Sprintf("attributes: a directory cannot fill the column %q", column))
		f.require(!seen[name], fmt.Sprintf("attributes: the column %q is there twice", column))
		f.require(ldapAttribute.MatchString(l.Attributes[column]),
			fmt.Sprintf("attributes: %s: %q is not the name of an attribute", column, l.Attributes[column]))
		seen[name] = true
	}
	return errors.Join(f...)
}
