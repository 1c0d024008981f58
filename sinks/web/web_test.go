package web_test

import "testing"

// TestSite shares one ledger and one server, since starting them takes most of the time.
func TestSite(t *testing.T) {
	t.Parallel()
	cli := loadSite(t)
	s := serveSite(t, cli)
	for name, test := range map[string]func(*testing.T, server){
		"only the probes answer without a credential": testCredentials,
		"the sign-in link sets a cookie":              testSignIn,
		"each viewer sees only their own":             testScope,
		"every link of every page opens":              testLinks,
		"each figure leads to jobs that add up to it": testFiguresLeadToJobs,
		"pages show what they are for":                testPanels,
		"wrong addresses are explained":               testFaults,
		"the cursor gives every job once":             testCursor,
		"OpenAPI describes the handlers":              testOpenAPI,
		"the API has the whole catalogue":             testCatalogue,
		"the released API still works":                testReleasedAPI,
		"downloads keep names as text":                testDownloads,
		"payers see their own invoices":               testInvoices,
		"Chromium":                                    testInBrowser,
		"metrics":                                     testMetrics,
		"page, API and command agree":                 func(t *testing.T, s server) { testAgreement(t, s, cli) },
		"a read-only database user is enough":         func(t *testing.T, _ server) { testReadOnly(t, cli) },
		"personal tokens":                             func(t *testing.T, s server) { testPersonalTokens(t, s, cli) },
		"statements":                                  func(t *testing.T, _ server) { testStatements(t, cli) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, s)
		})
	}
}
