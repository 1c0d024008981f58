package api

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sinks/report"
	"github.com/sluice-hpc/sluice/sinks/table"
)

func TestAClientTakesOnlyAWholeAnswer(t *testing.T) {
	cells := [][]table.Cell{{table.Text("1"), table.Count(1), {}}, {table.Text("a\nb"), table.Number(0.1), {}}}
	var whole bytes.Buffer
	require.NoError(t, writeCells(&whole, report.Reply{Rows: table.Of([]string{"a", "b", "c"}, cells)}))
	ask := func(answer http.HandlerFunc) ([][]table.Cell, error) {
		server := httptest.NewServer(http.StripPrefix("/sluice"+Root+"usage", answer))
		defer server.Close()
		client, err := NewClient(server.URL+"/sluice/", "token\n")
		require.NoError(t, err)
		reply, err := client.Reply(t.Context(), report.Usage, nil)
		if err != nil {
			return nil, err
		}
		return reply.Rows.Collect()
	}
	// A proxy may end a broken answer as if it were whole.
	for length := whole.Len() - 1; length >= 0; length-- {
		got, err := ask(func(w http.ResponseWriter, r *http.Request) {
			assert.Equal(t, "Bearer token", r.Header.Get("Authorization"))
			w.Header().Set("Content-Type", mediaTypes[outputCells])
			_, _ = w.Write(whole.Bytes()[:length])
		})
		if length == whole.Len()-1 {
			require.NoError(t, err)
			assert.Equal(t, cells, got)
		} else {
			require.Error(t, err, length)
		}
	}
	_, err := ask(http.RedirectHandler("/sign-on", http.StatusFound).ServeHTTP)
	require.ErrorIs(t, err, errNotSluice)
	assert.ErrorContains(t, err, "302")
}
