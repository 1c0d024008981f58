package acceptance

import (
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestRunSendsANoticeThatNoRestoreRepeats(t *testing.T) {
	t.Parallel()
	var posts atomic.Int32
	chat := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { posts.Add(1) }))
	defer chat.Close()
	w := newWorkplace(t)
	w.useLedger(w.DataDir)
	const rules = "rules: [{rule: award_running_out}]"
	w.write("site.yaml", "notices: {send: true, "+rules+"}")
	w.write("jobs.txt", "Account|"+header+"lab|"+record("1", "a"))
	w.write("awards.csv", "account,start,end,gpu_years\nlab,2024-01-01,2099-01-01,0.0001\n")
	w.Must("import", "--cluster", "c", filepath.Join(w.dir, "jobs.txt"))
	w.Must("awards", "load", filepath.Join(w.dir, "awards.csv"))
	config := "SLUICE_CONFIG=" + filepath.Join(w.dir, "site.yaml")
	w.Env = append(w.Env, config, "SLUICE_HTTP_TOKEN="+strings.Repeat("t", 32))
	assert.Contains(t, w.Run("run").Stderr, "set SLUICE_SMTP_URL or SLUICE_WEBHOOK_URL")

	w.Env = append(w.Env, "SLUICE_WEBHOOK_URL="+chat.URL)
	assert.Contains(t, w.Must("notify", "-o", "csv"), "award_running_out,lab,webhook,due,")
	require.Zero(t, posts.Load())
	w.whileRunning("sluice run", func(url string) {
		require.Eventually(t, func() bool { return posts.Load() > 0 }, time.Minute, 10*time.Millisecond)
		require.EventuallyWithT(t, func(c *assert.CollectT) {
			request, err := http.NewRequest(http.MethodGet, url+"/metrics", nil)
			require.NoError(c, err)
			request.Header.Set("Authorization", "Bearer "+strings.Repeat("t", 32))
			response, err := http.DefaultClient.Do(request)
			require.NoError(c, err)
			defer response.Body.Close()
			metrics, err := io.ReadAll(response.Body)
			require.NoError(c, err)
			assert.Regexp(c, `sluice_award_left_years\{award="lab",.*\} -1\.4`, string(metrics))
			assert.Contains(c, w.Run("notify", "--all", "-o", "csv").Stdout, "webhook,sent,")
		}, time.Minute, 100*time.Millisecond)
	})
	w.runToEnd("sluice backup backup.zip")

	restored := newUser(t)
	restored.Env = append(restored.Env, config, "SLUICE_WEBHOOK_URL="+chat.URL)
	restored.Must("restore", filepath.Join(w.dir, "backup.zip"))
	restored.Must("notify", "--send")
	assert.EqualValues(t, 1, posts.Load())
}
