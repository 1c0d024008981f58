package web_test

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/embedded"
	"github.com/sluice-hpc/sluice/ops/test/testbed"
)

// With readonly = 1, a user may not even change a setting.
const frozenUser = `<clickhouse><profiles><frozen><readonly>1</readonly></frozen></profiles>
	<users><frozen><password>test</password><profile>frozen</profile></frozen></users></clickhouse>`

// ledger is a data folder whose servers stay up until the test ends.
type ledger struct {
	*testbed.CLI
	nats, engine *embedded.Server
}

func newLedger(t *testing.T) ledger {
	cli := testbed.NewColdCLI(t)
	users := filepath.Join(cli.DataDir, "clickhouse", "users.d") // The engine reads them only as it starts.
	require.NoError(t, os.MkdirAll(users, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(users, "frozen.xml"), []byte(frozenUser), 0o600))
	hold := func(server *embedded.Server, err error) *embedded.Server {
		require.NoError(t, err)
		t.Cleanup(func() { assert.NoError(t, server.Close()) })
		return server
	}
	return ledger{
		CLI:    cli,
		nats:   hold(embedded.NATS(t.Context(), cli.DataDir)),
		engine: hold(embedded.ClickHouse(t.Context(), cli.DataDir, nil)),
	}
}

func (l ledger) frozenURL(t *testing.T) string {
	address, err := url.Parse(l.engine.URL)
	require.NoError(t, err)
	address.User = url.UserPassword("frozen", "test")
	return address.String()
}

// cachedURL returns the reader's URL by way of a proxy that asks the engine each distinct query once. Pages have most
// of their queries in common, and analysing them takes most of these tests' time. The ledger must not change meanwhile.
func (l ledger) cachedURL(t *testing.T) string {
	address, err := url.Parse(l.engine.ReaderURL)
	require.NoError(t, err)
	engine := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: address.Scheme, Host: address.Host})
	var answers sync.Map
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, err := io.ReadAll(r.Body)
		if err != nil {
			panic(http.ErrAbortHandler)
		}
		once, _ := answers.LoadOrStore(r.URL.String()+string(query), sync.OnceValue(func() *httptest.ResponseRecorder {
			answer, request := httptest.NewRecorder(), r.Clone(t.Context()) // Others need it, even if r ends.
			request.Body = io.NopCloser(bytes.NewReader(query))
			engine.ServeHTTP(answer, request)
			return answer
		}))
		answer := once.(func() *httptest.ResponseRecorder)()
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes()) // It fails only if r was cancelled.
	}))
	t.Cleanup(proxy.Close)
	address.Host = proxy.Listener.Addr().String()
	return address.String()
}
