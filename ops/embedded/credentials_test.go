package embedded

import (
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoListenerAnswersWithoutACredential(t *testing.T) {
	dir := t.TempDir()
	broker, engine := openNATS(t, dir), openEngine(t, dir)
	natsHost := parse(t, broker.URL).Host
	nativeHost, httpHost := parse(t, engine.URL).Host, parse(t, engine.HTTPURL).Host
	assert.ElementsMatch(t, []string{natsHost}, listeners(t, pidOf(t, broker)))
	assert.ElementsMatch(t, []string{nativeHost, httpHost}, listeners(t, pidOf(t, engine)))

	for _, login := range []string{"", "default@", "default:wrong@", "sluice@", "sluice:wrong@", "reader@"} {
		_, err := nats.Connect("nats://" + login + natsHost)
		assert.ErrorIs(t, err, nats.ErrAuthorization, login)

		// A named session stays locked for a moment after the request before was refused.
		const refused = "Authentication failed|overflown session count|SESSION_IS_LOCKED"
		err = dial(t, "clickhouse://"+login+nativeHost).Ping(t.Context())
		assert.Regexp(t, refused, err, login)

		for _, path := range []string{"/", "/ping", "/play", "/dashboard", "/replicas_status", "/metrics",
			"/?query=SELECT+1", "/?session_id=1&query=SELECT+1"} {
			response, err := http.Get("http://" + login + httpHost + path)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.GreaterOrEqual(t, response.StatusCode, 400, login+path)
			_, err = ask(t.Context(), "http://"+login+httpHost+path, "")
			assert.Regexp(t, refused, err, login+path)
		}
	}
}

// listeners returns the TCP addresses on which a process listens. Any but 127.0.0.1 stays in the kernel's notation.
func listeners(t *testing.T, pid int) (addresses []string) {
	t.Helper()
	descriptors, err := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	require.NoError(t, err)
	open := map[string]bool{}
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // it may have been closed since
		open[target] = true
	}
	tables, err := filepath.Glob("/proc/net/tcp*")
	require.NoError(t, err)
	for _, table := range tables {
		text, err := os.ReadFile(table)
		require.NoError(t, err)
		for line := range strings.Lines(string(text)) {
			const listening = "0A"
			fields := strings.Fields(line)
			address, state, inode := fields[1], fields[3], fields[9]
			if state != listening || !open["socket:["+inode+"]"] {
				continue
			}
			if port, err := strconv.ParseUint(strings.TrimPrefix(address, "0100007F:"), 16, 16); err == nil {
				address = loopbackAddress(int(port))
			}
			addresses = append(addresses, address)
		}
	}
	return addresses
}

func TestPasswordsAreInOnePrivateFile(t *testing.T) {
	t.Setenv("SLUICE_HTTP_TOKEN", "the-command's-own-secret")
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "nats"), 0o755))
	for _, s := range []*Server{openNATS(t, dir), openEngine(t, dir)} {
		info, err := os.Stat(string(s.folder))
		require.NoError(t, err)
		assert.Equal(t, fs.FileMode(0o700), info.Mode().Perm())

		a, err := s.folder.readAccess()
		require.NoError(t, err)
		process := fmt.Sprintf("/proc/%d/", pidOf(t, s))
		exposed := []string{process + "cmdline", process + "environ"}
		require.NoError(t, filepath.WalkDir(string(s.folder), func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() && entry.Name() != accessFile {
				exposed = append(exposed, path)
			}
			return err
		}))
		for _, path := range exposed {
			text, err := os.ReadFile(path)
			require.NoError(t, err)
			assert.NotContains(t, string(text), a.Password, path)
			assert.NotContains(t, string(text), os.Getenv("SLUICE_HTTP_TOKEN"), path)
		}
	}
}

func TestReaderReadsAndSetsButDoesNotWrite(t *testing.T) {
	s := openEngine(t, t.TempDir())
	sql(t, s, "CREATE DATABASE sluice", "CREATE TABLE sluice.t (n UInt8) ORDER BY n", "INSERT INTO sluice.t VALUES (7)")
	answer, err := ask(t.Context(), s.ReaderURL+"?max_execution_time=60", "SELECT n FROM sluice.t")
	require.NoError(t, err)
	assert.Equal(t, "7", answer)
	for _, statement := range []string{"INSERT INTO sluice.t VALUES (8)", "DROP TABLE sluice.t",
		"SYSTEM STOP MERGES sluice.t", "SELECT 1 SETTINGS readonly = 0"} {
		_, err := ask(t.Context(), s.ReaderURL, statement)
		assert.Regexp(t, "ACCESS_DENIED|READONLY", err, statement)
	}
}
