package web_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// The site has closed March by account, and April by supervisor.
func testInvoices(t *testing.T, s server) {
	seenBy := func(who http.Header, report string) map[string]bool {
		seen := map[string]bool{}
		for _, r := range s.api(t, who, report).Rows {
			seen[string(r["month"])+string(r["payer"])] = true
		}
		return seen
	}
	for person, own := range map[string]map[string]bool{
		"Grace": {`"2025-03""vision"`: true, `"2025-04""Grace"`: true}, // she supervises all who ran under vision
		"Ada":   {}, "Bob": {},
	} {
		assert.Equal(t, own, seenBy(viaProxy(person, ""), "invoices"), person)
		assert.Equal(t, own, seenBy(viaProxy(person, ""), "invoice-lines"), person)
	}
	assert.Empty(t, seenBy(viaProxy("", "eve"), "invoices"))

	invoices := s.api(t, admin, "invoices?payer=Grace").Rows
	require.Len(t, invoices, 1)
	address := "invoice?invoice=" + string(invoices[0]["invoice"])
	// Three quarters of Bob's 22 hours in April, at 8 RGUs.
	assert.Contains(t, visible(s.must(t, viaProxy("Grace", ""), address)), "account vision 132.0083")
	assert.Equal(t, http.StatusNotFound, s.get(t, viaProxy("Bob", ""), address).status)
}
