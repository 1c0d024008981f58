package web_test

import (
	"encoding/json"
	"fmt"
	"html"
	"io"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/sinks/web/auth"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// Names that any cluster user could give a job, or an administrator an account.
const (
	markupName  = `<img src=x onerror="document.title='ran'">`
	markupLab   = `</svg><script>document.title='ran'</script>`
	sqlName     = `x'); DROP TABLE runs; --\`
	formulaName = `=HYPERLINK("x")`
)

const (
	token       = "token-of-the-tests"
	proxySecret = "secret-of-the-proxy"
	march       = "from=2025-03-01&to=2025-04-01"
)

const siteFile = `currency: CAD
prices: [{per: rgu_hour, amount: 0.1}]
clusters:
  lab:
    timezone: UTC
    gpus: [{type: a100, model: A100-SXM4-40GB}]
    groups: [{group: vision, cores: 48, limit: 60}, {group: speech, cores: 16}]
    limits: [{name: short, max_running: 1}]
`

const slurmConf = `PriorityFlags=MAX_TRES
NodeName=n[1-8] CPUs=16 RealMemory=64000 Gres=gpu:a100:4
PartitionName=gpu Nodes=n[1-8] TRESBillingWeights=CPU=100,GRES/gpu:a100=4000
`

const associations = `Cluster|Account|User|Partition|Share|ParentName
lab|root|||1|
lab|root|root||1|
lab|vision|||3|root
lab|vision|ada||1|
lab|vision|bob||1|
lab|vision|cy||1|
lab|speech|||1|root
lab|speech|eve||1|
`

// Eve is not listed. Bob has two supervisors. Cy has run nothing.
const people = `cluster,login,person,supervisor,split
lab,ada,Ada,Grace,1
lab,bob,Bob,Grace,0.75
lab,bob,Bob,../Alan <b>,0.25
lab,cy,Cy,Grace,1
lab,mal,Mal,=1+1,1
`

const awards = "account,cluster,start,end,rgu_years\nvision,lab,2025-01-01,2026-01-01,2\n" +
	"secret,lab,2025-01-01,2026-01-01,0.00009\n"

// fillers is how many of Ada's jobs exist only to fill pages.
const fillers = 120

// sacct gives each private job a name that starts with its login and "-private".
func sacct() string {
	var out strings.Builder
	out.WriteString("JobID|JobIDRaw|User|Group|Account|Partition|State|Submit|Start|End|ElapsedRaw|" +
		"ExitCode|NodeList|AllocTRES|JobName\n")
	job := func(id string, raw int, user, account, state string, day, hours int, gpus, name string) {
		start := time.Date(2025, time.March, day, 6, 0, raw, 0, time.UTC).Unix()
		fmt.Fprintf(&out, "%s|%d|%s|%s|%s|gpu|%s|%d|%d|%d|%d|0:%d|n1|cpu=4,node=1,%s|%s\n",
			id, raw, user, user+"-group", account, state, start-1800, start,
			start+int64(hours)*3600, hours*3600, map[string]int{"FAILED": 9}[state], gpus, name)
	}
	const one, two = "billing=4000,gres/gpu=1,gres/gpu:a100=1", "billing=8000,gres/gpu=2,gres/gpu:a100=2"
	job("1", 1, "ada", "vision", "COMPLETED", 2, 10, two, "ada-private")
	job("2", 2, "bob", "vision", "TIMEOUT", 3, 30, one, "bob-private")
	job("3", 3, "eve", "speech", "FAILED", 4, 5, one, "eve-private")
	job("4", 4, "eve", "speech", "COMPLETED", 5, 7, "billing=400,gres/gpu=1,gres/gpu:mystery=1", "eve-private-unknown")
	job("5", 5, "bob", "vision", "COMPLETED", 31, 40, two, "bob-private-into-april")
	// The id 7 came round again, to another user.
	job("7", 7, "ada", "vision", "COMPLETED", 6, 1, one, "ada-private-reused")
	job("7", 7, "eve", "speech", "COMPLETED", 20, 1, one, "eve-private-reused")
	for task, state := range []string{"COMPLETED", "FAILED", "COMPLETED"} {
		job(fmt.Sprint("10_", task), 10+task, "bob", "vision", state, 8, 2, one, "bob-private-sweep")
	}
	// An array without GPUs, whose first task ran twice.
	job("30_0", 30, "bob", "vision", "NODE_FAIL", 12, 3, "billing=400", "bob-private-cpu")
	for task, state := range []string{"COMPLETED", "FAILED", "FAILED"} {
		job(fmt.Sprint("30_", task), 30+task, "bob", "vision", state, 13, 1, "billing=400", "bob-private-cpu")
	}
	job("21", 21, "mal", markupLab, "COMPLETED", 9, 3, one, markupName)
	job("22", 22, "mal", sqlName, "COMPLETED", 10, 4, one, sqlName)
	job("23", 23, "mal", formulaName, "COMPLETED", 11, 5, one, formulaName)
	for i := range fillers {
		job(fmt.Sprint(100+i), 100+i, "ada", "vision", "COMPLETED", 1+i%30, 1+i%3, one, "ada-private-filler")
	}
	out.WriteString("98|98|wait|wait|speech|gpu|PENDING|1743000000|Unknown|Unknown|0|0:0|None assigned||waiting\n")
	out.WriteString("99|99|eve|eve|speech|gpu|COMPLETED|never|0|0|0|0:0|n1|cpu=1|eve-private-reject\n")
	return out.String()
}

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// earlierWeights has a change of one weight in each month of 2024.
func earlierWeights() string {
	weights := "since,partition,gpu_type,billing\n"
	for month := 1; month <= 12; month++ {
		weights += fmt.Sprintf("2024-%02d-01,gpu,a100,%d\n2024-%02[1]d-01,gpu,v100,2200\n", month, 3000+month)
	}
	return weights
}

// loadSite fills the ledger with a small site, with measurements of Ada's jobs.
func loadSite(t *testing.T, cli ledger) {
	cli.Must("apply", writeFile(t, "site.yaml", siteFile))
	cli.Must("rates", "add", "--cluster", "lab", "--since", "2025-01-01",
		writeFile(t, "slurm.conf", slurmConf), writeFile(t, "assoc.txt", associations))
	cli.Must("rates", "add", "--cluster", "lab", writeFile(t, "weights.csv", earlierWeights()))
	imported := cli.Run("import", "--cluster", "lab", writeFile(t, "sacct.txt", sacct()))
	require.Equal(t, 3, imported.Code, "one record is unreadable\n%s", imported.Stderr)
	cli.Must("awards", "load", writeFile(t, "awards.csv", awards))
	cli.Must("invoices", "close", "--month", "2025-03", "--by", "account", "--force")
	cli.Must("invoices", "close", "--month", "2025-04", "--by", "supervisor", "--force")
	cli.Must("sql", `INSERT INTO measurements (cluster, submit_time, key_id, key_task, attempt, gpu_utilization)
		SELECT cluster, submit_time, key_id, key_task, attempt, 0.75 FROM runs WHERE user = 'ada'`)
}

// server is a running command that listens.
type server struct {
	url string
	cli ledger
	// answers, if set, keeps the responses of getOnce. It is for a stage in which the ledger stays as it is.
	answers *sync.Map
	service *testbed.Service
	// native serves the same ledger by ClickHouse's native protocol, where this server goes by HTTP.
	native *server
}

// start runs a command on a free port of loopback until the test ends, and expects it to stop cleanly.
func start(t *testing.T, cli ledger, command string, env ...string) server {
	cmd := cli.Command(command, "--http-addr", "127.0.0.1:0")
	cmd.Env = append(cmd.Env, env...)
	service := testbed.StartService(t, cmd)
	return server{url: service.URL(), cli: cli, service: service}
}

// serveSite trusts a sign-on proxy beside the token.
func serveSite(t *testing.T, cli ledger, env ...string) server {
	return start(t, cli, "serve", append(env, "SLUICE_HTTP_TOKEN="+token, "SLUICE_HTTP_PROXY_SECRET="+proxySecret,
		"SLUICE_HTTP_PERSON_HEADER=X-Person", "SLUICE_HTTP_LOGIN_HEADER=X-Login", "SLUICE_HTTP_ADMINS=root,ops")...)
}

func bearer(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

var admin, supervisor, student = bearer(token), viaProxy("Grace", ""), viaProxy("Ada", "ada")

func viaProxy(person, login string) http.Header {
	return http.Header{auth.ProxySecretHeader: {proxySecret}, "X-Person": {person}, "X-Login": {login}}
}

type response struct {
	status int
	header http.Header
	body   string
}

var client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}

// get takes an address as pages link to it.
func (s server) get(t *testing.T, who http.Header, address string) response {
	t.Helper()
	return s.do(t, http.MethodGet, who, address)
}

func (s server) do(t *testing.T, method string, who http.Header, address string) response {
	t.Helper()
	url := s.url + "/" + strings.TrimPrefix(address, "./")
	request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
	require.NoError(t, err)
	maps.Copy(request.Header, who)
	answer, err := client.Do(request)
	require.NoError(t, err)
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	require.NoError(t, err)
	return response{answer.StatusCode, answer.Header, string(body)}
}

// remembering returns the server such that must asks each question only once.
func (s server) remembering() server {
	s.answers = new(sync.Map)
	return s
}

func (s server) getOnce(t *testing.T, who http.Header, address string) response {
	get := func() response { return s.get(t, who, address) }
	if s.answers == nil {
		return get()
	}
	once, _ := s.answers.LoadOrStore(fmt.Sprint(who, strings.TrimPrefix(address, "./")), sync.OnceValue(get))
	return once.(func() response)()
}

func (s server) must(t *testing.T, who http.Header, address string) string {
	t.Helper()
	answer := s.getOnce(t, who, address)
	if answer.status != http.StatusOK {
		require.Fail(t, http.StatusText(answer.status), "%s\n%s\n%s", address, visible(answer.body), s.service.Log())
	}
	return answer.body
}

// row holds each value as its JSON.
type row map[string]json.RawMessage

func (r row) number(t *testing.T, column string) (x float64) {
	require.NoError(t, json.Unmarshal(r[column], &x), column)
	return x
}

type envelope struct {
	Columns []string
	Rows    []row
	Next    *string
}

func (s server) api(t *testing.T, who http.Header, call string) (e envelope) {
	t.Helper()
	require.NoError(t, json.Unmarshal([]byte(s.must(t, who, "api/v1/"+call)), &e))
	return e
}

// usual returns a report with no parameters. It asks by the protocol that names the columns of an empty result too.
func (s server) usual(t *testing.T, report string) envelope {
	t.Helper()
	return s.native.api(t, admin, report)
}

var markup = regexp.MustCompile(`(?s)<style>.*?</style>|<script>.*?</script>|<[^>]*>`)

// visible returns a page's text.
func visible(page string) string {
	return strings.Join(strings.Fields(html.UnescapeString(markup.ReplaceAllString(page, " "))), " ")
}
