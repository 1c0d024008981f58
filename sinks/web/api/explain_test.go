package api_test

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sluice-hpc/sluice/sinks/web/api"
)

func TestExplainRefusesWhatItCannotAnswer(t *testing.T) {
	withoutStreams := api.Handler(nil, nil, slog.New(slog.DiscardHandler))
	for query, want := range map[string]int{
		"": http.StatusBadRequest, "job=x": http.StatusBadRequest, "job=1&job=2": http.StatusBadRequest,
		"job=1&user=ada": http.StatusBadRequest, "job=1&cluster=a*": http.StatusBadRequest,
		"job=1&cluster=a": http.StatusNotImplemented,
	} {
		answer := httptest.NewRecorder()
		withoutStreams.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, api.Root+"explain?"+query, nil))
		assert.Equal(t, want, answer.Code, "%s: %s", query, answer.Body)
	}
}
