package web

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/sinks/web/api"
	"github.com/sluice-hpc/sluice/sinks/web/view"
)

func TestAPanicFailsOnlyItsPanel(t *testing.T) {
	var v pageRequest
	v.panel("Faulty", wide, func(*view.Panel) error { panic("a bug") })
	v.panel("Sound", wide, func(*view.Panel) error { return nil })
	v.working.Wait()
	assert.Equal(t, http.StatusInternalServerError, v.gather(nil, api.ProblemOf))
	require.Len(t, v.page.Panels, 2)
	assert.NotEmpty(t, v.page.Panels[0].Error)
	assert.Empty(t, v.page.Panels[1].Error)
}
