// Package ldap reads today's people list from a directory.
package ldap

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-ldap/ldap/v3"

	"github.com/sluice-hpc/sluice/schemas"
	"github.com/sluice-hpc/sluice/schemas/site"
)

const (
	// requestTimeout is how long the server may take over one request, such as a page.
	requestTimeout  = time.Minute
	defaultPageSize = 500
	// maxEntries is above the size of any university's directory.
	maxEntries = 500_000
)

// Directory is a server, and what the site file says of it.
type Directory struct{ site.LDAP }

// People returns a row without dates for each login and supervisor. It fails unless it has the whole answer, and that
// has somebody in it. history is the list so far, and may be nil.
func (d Directory) People(ctx context.Context, history *schemas.People) (*schemas.People, error) {
	people, err := d.read(ctx, history)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.URL, cmp.Or(ctx.Err(), err))
	}
	return people, nil
}

func (d Directory) read(ctx context.Context, history *schemas.People) (*schemas.People, error) {
	conn, err := d.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	if err := d.bind(conn); err != nil {
		return nil, err
	}
	columns := d.columns()
	entries, err := d.search(conn, columns)
	if err != nil {
		return nil, err
	}
	list := newListing(entries, columns, d.Cluster, history)
	return list.people(func(dn string) (*ldap.Entry, error) { return lookUp(conn, dn, columns) })
}

// columns gives the attribute of each column of the list.
func (d Directory) columns() map[string]string {
	columns := map[string]string{loginColumn: "uid", personColumn: "cn", emailColumn: "mail"}
	for heading, attribute := range d.Attributes {
		columns[schemas.AttributeName(heading)] = attribute
	}
	return columns
}

// connect uses TLS unless the server is on this machine or the site file says not to. The list decides who sees whose
// jobs, so it needs that even without a password.
func (d Directory) connect(ctx context.Context) (*ldap.Conn, error) {
	address, err := url.Parse(d.URL)
	if err != nil {
		return nil, err
	}
	host := address.Hostname()
	config := &tls.Config{ServerName: host}
	if d.CAFile != "" {
		pem, err := os.ReadFile(d.CAFile)
		if err != nil {
			return nil, err
		}
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no certificate", d.CAFile)
		}
	}
	conn, err := ldap.DialURL(d.URL, ldap.DialWithDialer(&net.Dialer{Timeout: requestTimeout}),
		ldap.DialWithTLSConfig(config))
	if err != nil {
		return nil, err
	}
	conn.SetTimeout(requestTimeout)
	isLocal := host == "localhost" || net.ParseIP(host).IsLoopback()
	if address.Scheme == "ldaps" || d.Plaintext || isLocal && d.CAFile == "" {
		return conn, nil
	}
	// The library's timeout covers the request for TLS, but not the handshake.
	handshake, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	defer context.AfterFunc(handshake, func() { _ = conn.Close() })()
	if err := conn.StartTLS(config); err != nil {
		_ = conn.Close() // it is of no use
		return nil, fmt.Errorf("StartTLS: %w; give ca_file, or `plaintext: true` on a network that you trust", err)
	}
	return conn, nil
}

func (d Directory) bind(conn *ldap.Conn) error {
	if d.BindDN == "" {
		return nil
	}
	password, err := os.ReadFile(d.PasswordFile)
	if err != nil {
		return err
	}
	if err := conn.Bind(d.BindDN, strings.TrimRight(string(password), "\r\n")); err != nil {
		return fmt.Errorf("binding as %s: %w", d.BindDN, err)
	}
	return nil
}

func (d Directory) search(conn *ldap.Conn, columns map[string]string) ([]*ldap.Entry, error) {
	request := &ldap.SearchRequest{
		BaseDN: d.Base, Scope: ldap.ScopeWholeSubtree, SizeLimit: maxEntries, EnforceSizeLimit: true,
		Filter: cmp.Or(d.Filter, "("+columns[loginColumn]+"=*)"), Attributes: slices.Sorted(maps.Values(columns)),
	}
	if !strings.HasPrefix(request.Filter, "(") { // as ldapsearch takes it
		request.Filter = "(" + request.Filter + ")"
	}
	result, err := conn.SearchWithPaging(request, cmp.Or(d.PageSize, defaultPageSize))
	switch {
	case ldap.IsErrorAnyOf(err, ldap.LDAPResultSizeLimitExceeded, ldap.LDAPResultTimeLimitExceeded,
		ldap.LDAPResultAdminLimitExceeded):
		return nil, fmt.Errorf("the answer was cut short; raise the server's limit for this login, "+
			"or lower page_size: %w", err)
	case err != nil:
		return nil, fmt.Errorf("searching %s for %s: %w", d.Base, request.Filter, err)
	case len(result.Referrals) > 0 && !d.IgnoreReferrals:
		return nil, fmt.Errorf("the answer was cut short, since a part of the tree is at %.200s; "+
			"give a narrower base, or `ignore_referrals: true` if nobody is there", result.Referrals[0])
	case len(result.Entries) == 0:
		return nil, errors.New("the answer is empty; check base and filter, and what the login may read")
	}
	// A server ignores an attribute that it does not know, or that the login may not read.
	needed := append(slices.Sorted(maps.Values(d.Attributes)), columns[loginColumn], columns[personColumn])
	for _, attribute := range needed {
		if !slices.ContainsFunc(result.Entries, func(e *ldap.Entry) bool { return values(e, attribute) != nil }) {
			return nil, fmt.Errorf("no entry has the attribute %s; check its name, and what the login may read",
				attribute)
		}
	}
	return result.Entries, nil
}

// lookUp reads an entry that the search did not give. It is nil if there is none.
func lookUp(conn *ldap.Conn, dn string, columns map[string]string) (*ldap.Entry, error) {
	result, err := conn.Search(&ldap.SearchRequest{
		BaseDN: dn, Scope: ldap.ScopeBaseObject, Filter: "(objectClass=*)",
		Attributes: []string{columns[personColumn], columns[emailColumn]},
	})
	if ldap.IsErrorAnyOf(err, ldap.LDAPResultNoSuchObject, ldap.LDAPResultReferral, ldap.LDAPResultInvalidDNSyntax) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("reading the supervisor %s: %w", dn, err)
	}
	if len(result.Entries) == 0 {
		return nil, nil
	}
	return result.Entries[0], nil
}
