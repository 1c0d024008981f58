package web_test

import "testing"

// TestDashboard has one ledger, since making one takes long. It goes through stages: empty, ten days of jobs, a whole
// site, and broken.
func TestDashboard(t *testing.T) {
	t.Parallel()
	cli := newLedger(t)
	s := serveSite(t, cli)
	t.Run("empty", func(t *testing.T) { testEmptyLedger(t, s) })

	undo := loadTenDays(t, cli)
	t.Run("ten days", func(t *testing.T) { testTenDays(t, s.remembering()) })
	undo()

	loadSite(t, cli)
	t.Run("site", func(t *testing.T) {
		native := s.remembering()
		s := serveSite(t, cli, "SLUICE_NATS_URL="+cli.nats.URL, "SLUICE_CLICKHOUSE_URL="+cli.cachedURL(t))
		s = s.remembering()
		s.native = &native
		for name, test := range map[string]func(*testing.T, server){
			"only the probes answer without a credential": testCredentials,
			"the generated token":                         testGeneratedToken,
			"signing out ends a session":                  testSignIn,
			"personal tokens":                             testPersonalTokens,
			"each viewer sees only their own":             testScope,
			"a scoped page says whose jobs it covers":     testScopeInWords,
			"members see their awards":                    testAwardsOfMembers,
			"a priority is explained":                     testPriorityInWords,
			"one box finds everything":                    testSearch,
			"every link of every page opens":              testLinks,
			"each figure leads to jobs that add up to it": testFiguresLeadToJobs,
			"a name keeps the filters":                    testNamesKeepFilters,
			"periods count from one end":                  testPeriods,
			"a wrong name gets the nearest":               testNearestNames,
			"arrays show what failed and what was lost":   testArrays,
			"charts download":                             testChartDownloads,
			"pages show what they are for":                testPanels,
			"wrong addresses are explained":               testFaults,
			"the cursor gives every job once":             testCursor,
			"OpenAPI describes the handlers":              testOpenAPI,
			"the API has the whole catalogue":             testCatalogue,
			"the released API still works":                testReleasedAPI,
			"an answer may be empty":                      testEmptyAnswers,
			"downloads keep names as text":                testDownloads,
			"payers see their own invoices":               testInvoices,
			"Chromium":                                    testInBrowser,
			"metrics":                                     testMetrics,
			"page, API and command agree":                 testAgreement,
			"a read-only database user is enough":         testReadOnly,
			"statements":                                  testStatements,
		} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				test(t, s)
			})
		}
	})
	t.Run("broken", func(t *testing.T) { testBrokenDatabase(t, s) })
}
