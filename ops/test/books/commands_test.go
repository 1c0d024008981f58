package books

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

// clerk runs commands on one ledger.
type clerk struct {
	*testbed.CLI
	t *testing.T
}

func newClerk(t *testing.T) clerk {
	return clerk{testbed.NewRemoteCLI(t, testbed.NATS(t), testbed.EmptyDatabase(t)), t}
}

func (c clerk) file(text string) string {
	path := filepath.Join(c.t.TempDir(), "file")
	require.NoError(c.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

// expect runs a command, given as words, and compares the rows of its CSV.
func (c clerk) expect(command string, rows ...string) {
	c.t.Helper()
	_, got, _ := strings.Cut(c.Must(append(strings.Fields(command), "-o", "csv")...), "\n")
	assert.Equal(c.t, strings.Join(rows, "\n"), strings.TrimSpace(got), command)
}

func (c clerk) refused(command, cause string) {
	c.t.Helper()
	result := c.Run(strings.Fields(command)...)
	assert.NotZero(c.t, result.Code, command)
	assert.Contains(c.t, result.Stderr, cause, command)
}

func (c clerk) lastChange() string {
	return strings.Fields(c.Must("history", "--fields", "change", "--sort", "-change", "-o", "csv"))[1]
}

// load imports runs that are given as id, account, start, end and GPU type.
func (c clerk) load(runs ...string) {
	text := "JobID|User|Account|Partition|State|Submit|Start|End|AllocTRES\n"
	for _, run := range runs {
		f := strings.Fields(run)
		text += fmt.Sprintf("%s|ada|%s|p|COMPLETED|2025-%[3]s:00|2025-%[3]s:00|2025-%s:00|"+
			"cpu=1,gres/gpu=1,gres/gpu:%s=1\n", f[0], f[1], f[2], f[3], f[4])
	}
	c.Must("import", "--cluster", "c", "--timezone", "America/Montreal", c.file(text))
}

func (c clerk) siteFile(worth, price, more string) string {
	return c.file(fmt.Sprintf("{timezone: America/Montreal, currency: CAD, rgu: {models: [{model: T4, rgu: %s}]}, "+
		"prices: [{per: rgu_hour, amount: %s%s}], clusters: {c: {timezone: America/Montreal}}}", worth, price, more))
}

func TestAMonthFromPricesToItsCarriedChanges(t *testing.T) {
	t.Parallel()
	c := newClerk(t)
	c.Must("apply", c.siteFile("2", "0.10", ""))
	c.load("1 chem 02-28T20:00 03-01T10:00 t4", "2 math 03-10T00:00 03-10T05:00 t4",
		"3 math 03-11T00:00 03-11T00:15 t4", "4 chem 03-31T20:00 04-01T02:00 t4")
	assert.Contains(t, c.Must("explain", "--cluster", "c", "2"), "0.2 an hour × 5 h = 1 CAD")

	c.refused("apply "+c.siteFile("2", "1", ", cluster: d"), `no cluster "d"`)
	c.refused("apply "+c.siteFile("2", "1", ", gpu_model: Z9000"), "no GPU model is named")
	c.refused("invoices close --month 2025-04", "The ledger covers c only from")
	c.refused("invoices close --month 2099-01 --force", "has not begun")
	c.load("9 chem 03-20T00:00 03-20T01:00 mystery")
	c.refused("invoices close --month 2025-03", "unpriced usage on c, in 1 run such as job 9")
	c.Must("undo", c.lastChange())

	var closings sync.WaitGroup
	results := make([]testbed.Result, 2)
	for i := range results {
		closings.Go(func() { results[i] = c.Run("invoices", "close", "--month", "2025-03", "--by", "account") })
	}
	closings.Wait()
	assert.Equal(t, 1, strings.Count(results[0].Stderr+results[1].Stderr, "is closed already"))
	march := []string{"1,2025-03,chem,2.80,CAD", "2,2025-03,math,1.05,CAD"}
	c.expect("invoices list", march...)
	closed := c.lastChange()
	c.refused("undo "+closed, "a closing cannot be undone")
	sent := c.exported()

	// Job 2 is touched by three causes at once: 5 h at 2 RGUs and 0.10 become 6 h at 3 RGUs and 0.11, for chem.
	c.load("2 chem 03-10T00:00 03-10T06:00 t4", "5 math 03-12T00:00 03-12T00:30 t4")
	dearer := c.siteFile("3", "0.11", "")
	assert.Regexp(t, `c,math,2,.*,0\.15\d*,0\.247\d*,0,0`, c.Must("apply", "--dry-run", dearer, "-o", "csv"))
	c.Must("apply", dearer)
	c.expect("invoices diff --month 2025-03", "chem,corrections,1.98,18,", "chem,prices,0.42,0,", "chem,rates,1.4,14,",
		"math,corrections,-1.65,-15,", "math,late jobs,0.165,1.5,", "math,prices,0.1575,0,", "math,rates,0.525,5.25,")
	c.expect("invoices diff --runs --payer math --fields cause,job_id,cost", "corrections,2,-1.65", "late jobs,5,0.165",
		"prices,2,0.15", "prices,3,0.0075", "rates,2,0.5", "rates,3,0.025")

	c.expect("usage --month 2025-03 --account math --fields cost --as-of "+closed, "2025-03-01T00:00:00-05:00,1.05,0,0")

	const credit = "invoices credit --reason outage "
	c.refused(credit+"--payer maths --amount 1", `the nearest is "math"`)
	c.refused(credit+"--payer math --amount -1", "negative")
	c.refused(credit+"--payer math --amount 0.001", "decimals")
	c.refused(credit+"--cluster c --job 77", "has no job 77")
	c.Must(strings.Fields(credit + "--job 2 --amount 1")...)
	c.refused(credit+"--cluster c --job 2 --amount 0.99", "at most 0.98")
	c.Must(strings.Fields(credit + "--payer math --amount 1234567.89")...)
	slip := c.lastChange()

	c.Must("invoices", "close", "--month", "2025-04", "--force")
	c.expect("invoices lines --month 2025-04 --fields payer,description,amount",
		"chem,RGU-hours on c,0.66", "chem,Change in March 2025: corrections,1.98",
		"chem,Change in March 2025: prices,0.42", "chem,Change in March 2025: rates,1.40",
		"chem,Credit for job 2 on c: outage,-1.00", "math,Change in March 2025: corrections,-1.65",
		"math,Change in March 2025: late jobs,0.17", "math,Change in March 2025: prices,0.16",
		"math,Change in March 2025: rates,0.53", "math,Credit: outage,-1234567.89")
	c.expect("invoices diff --month 2025-03 --payer chem --fields carried_to", "2025-04", "2025-04", "2025-04")
	c.Must("undo", slip)
	c.expect("invoices close --month 2025-05 --force", "5,2025-05,math,1234567.89,CAD")

	c.Must("forget", "--yes", "--cluster", "c")
	c.Must("replay")
	backup, restored := filepath.Join(t.TempDir(), "backup.zip"), newClerk(t)
	c.Must("backup", backup)
	restored.Must("restore", backup)
	assert.Equal(t, sent, c.exported())
	assert.Equal(t, sent, restored.exported())
	restored.expect("invoices close --month 2025-06 --force", "6,2025-06,chem,-7.26,CAD", "7,2025-06,math,-0.25,CAD")
}

// exported returns the files of March's invoices, by name.
func (c clerk) exported() map[string]string {
	dir, files := c.t.TempDir(), map[string]string{}
	c.Must("invoices", "export", "--month", "2025-03", "--out", dir)
	for _, name := range []string{"1-chem.html", "1-chem.csv", "2-math.html", "2-math.csv"} {
		content, err := os.ReadFile(filepath.Join(dir, "2025-03-invoice-"+name))
		require.NoError(c.t, err)
		files[name] = string(content)
	}
	return files
}
