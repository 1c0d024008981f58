package acceptance

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStatementsThroughACorrection(t *testing.T) {
	t.Parallel()
	u, out := newUser(t), t.TempDir()
	// Each job runs for the first 10 hours of March in UTC, of which 5 are of March in Montreal.
	load := func(cluster string, accounts ...string) {
		dump := "JobID|User|Account|State|Submit|Start|End|AllocTRES\n"
		for i, account := range accounts {
			dump += fmt.Sprintf("%d|ada|%s|COMPLETED|%d|1740787200|1740823200|cpu=1\n",
				i+1, account, 1740787000+i+10*len(cluster))
		}
		u.Must("import", "--cluster", cluster, u.file("dump.txt", dump))
	}
	files := func(pattern string) (names []string) {
		paths, err := filepath.Glob(filepath.Join(out, pattern))
		require.NoError(t, err)
		for _, path := range paths {
			names = append(names, filepath.Base(path))
		}
		return names
	}
	statements := func(more ...string) {
		u.Must(append([]string{"statement", "--month", "2025-03", "--out", out}, more...)...)
	}
	usage := func(more ...string) string {
		return u.Must(append([]string{"usage", "--month", "2025-03", "--fields", "cpu_hours", "--output", "csv"},
			more...)...)
	}

	load("a", "lab", "typo") // change 1
	inUTC := usage("--by", "account")
	u.Must("apply", u.file("site.yaml", "timezone: America/Montreal\n"))
	u.Must("people", "load", u.file("people.csv", "login,person,Department\nada,Ada,Physics\n"))
	u.Must("people", "load", "--merge", "--since", "2025-06-01", u.file("people.csv", "login,person\nbob,Bob\n"))
	assert.Contains(t, usage("--by", "department"), "2025-03-01T00:00:00-05:00,Physics,10,")
	statements()
	require.NoError(t, os.Link(filepath.Join(out, "2025-03-account-typo.html"),
		filepath.Join(out, "2025-03-account-typo-sent.html")))

	load("a", "lab", "lab")
	load("bb", "lab")
	statements()
	assert.Equal(t, []string{"2025-03-account-lab.csv", "2025-03-account-lab.html", "2025-03-account-typo-sent.html"},
		files("*"))

	statements("--cluster", "bb")
	statements("--by", "person")
	statements("--as-of", "1")
	assert.Equal(t, []string{"2025-03-account-lab.csv"}, files("2025-03-account-*.csv"))
	assert.Equal(t, []string{"2025-03-person-Ada.csv"}, files("2025-03-person-*.csv"))
	assert.Len(t, files("2025-03-as-of-change-1-account-*.csv"), 2)
	require.Len(t, files("2025-03-only-cluster_bb.*.html"), 1)
	assert.Contains(t, read(t, filepath.Join(out, files("2025-03-only-*.html")[0])), "It has only cluster bb.")

	assert.Equal(t, inUTC, usage("--by", "account", "--as-of", "1"))
	assert.Equal(t, usage(), usage("--as-of", "now"))
	assert.Equal(t, 3, strings.Count(u.Must("jobs", "--as-of", "1", "--output", "csv"), "\n"))
	for asOf, want := range map[string]string{
		"99": "there is no change 99", "2020-01-01": "the ledger had nothing at", "soon": "or the number of a change",
	} {
		assert.Contains(t, u.Run("usage", "--as-of", asOf).Stderr, want)
	}
	assert.NotContains(t, u.Must("sql", "SHOW DATABASES"), "as_of")
}
