package corrections

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/schemas"
)

func weights(gpu int) string { return fmt.Sprintf("gpu_type,billing\nt4,%d\n", gpu) }

func TestRates(t *testing.T) {
	l := newLedger(t)
	l.share("rates remove takes one snapshot", removeOneSnapshot)
	l.share("billing in the wrong unit is a fault", wrongUnit)
	l.share("an event of a later release stops the worker", laterRelease) // for good, so it goes last
}

func removeOneSnapshot(t *testing.T, l *ledger) {
	l.given(dump{count: 1}.String())
	for _, weight := range []int{100, 25} {
		l.Must("rates", "add", "--cluster", "c", "--since", "2025-01-01", l.file(weights(weight)))
	}
	const billed = "SELECT billed_gpus FROM jobs"
	assert.Equal(t, "4", l.ask(billed))
	l.Must("rates", "remove", "--cluster", "c", "--since", "2025-01-01")
	assert.Equal(t, "1", l.ask(billed))
	l.Must("undo", l.lastChange())
	assert.Equal(t, "4", l.ask(billed))
}

func wrongUnit(t *testing.T, l *ledger) {
	l.given(strings.ReplaceAll(dump{count: 1}.String(), "billing=100", "billing=8888"))
	l.Must("apply", l.file("clusters: {c: {billing_is_gpu: true}}"))
	assert.Equal(t, "1,1", l.ask("SELECT isNull(billed_gpus), has(notes, 'billing_implausible') FROM jobs"))
	assert.Regexp(t, `FAULT no_rates on c.*\n.*billing_implausible`, l.Run("check").Stdout)
}

func laterRelease(t *testing.T, l *ledger) {
	_, err := l.pipeline.Streams.PublishRates(t.Context(), "c", &schemas.RatesEvent{Settings: new("gpu_discount: 0.5")})
	require.NoError(t, err)
	l.pipeline.Publish("c", &schemas.Job{JobId: 2, Submit: march.Unix(), State: schemas.StatePending})
	assert.Contains(t, l.refused("work"), "upgrade sluice")
	assert.Equal(t, "0", l.ask("SELECT count() FROM runs WHERE job_id = 2"), "nothing is priced without it")
}

func TestEveryKindOfChangeCanBePreviewedAndUndone(t *testing.T) {
	l := newLedger(t)
	l.given(dump{count: 10}.String())
	const people, awards = "login,person,supervisor,split\n", "account,start,end,gpu_years\n"
	l.Must("apply", l.file("clusters: {c: {timezone: UTC}}"))
	l.Must("people", "load", l.file(people+"ada,Ada,Grace,1\n"))
	l.Must("awards", "load", l.file(awards+"lab,2025-01-01,2026-01-01,1\n"))
	figures := func() (all string) {
		for _, view := range []string{
			"jobs", "memberships", "awards", "rgu_weights", "cluster_settings", "gpu_billing",
		} {
			all += l.ask("SELECT * FROM "+view+" ORDER BY ALL") + "\n"
		}
		return all
	}
	before := figures()
	for _, c := range []struct {
		command []string
		file    string
		columns []string
		preview string
	}{
		{[]string{"apply"}, "clusters: {c: {timezone: UTC, scaling: [{factor: 2}]}}",
			[]string{"runs", "scaled_cpu_hours_before", "scaled_cpu_hours_after"}, "10,40,80"},
		{[]string{"apply"}, "{rgu: {models: [{model: T4, rgu: 3}]}, clusters: {d: {timezone: UTC}}}",
			[]string{"runs", "rgu_hours_after"}, "10,30"},
		{[]string{"people", "load"}, people + "ada,Ada,Grace,0.25\nada,Ada,Alan,0.75\n",
			[]string{"supervisor", "gpu_hours_before", "gpu_hours_after"}, "Alan,0,7.5\nGrace,10,2.5"},
		{[]string{"awards", "load"}, awards + "lab,2025-04-01,2026-01-01,2\n",
			[]string{"award", "years_before", "years_after", "used_hours_before", "used_hours_after"}, "lab,1,2,10,0"},
	} {
		command, revision := append(c.command, l.file(c.file)), l.book().Revision
		assert.Equal(t, c.preview, columns(t, l.Must(append(command, "--dry-run", "-o", "csv")...), c.columns...))
		assert.Equal(t, revision, l.book().Revision, "%v --dry-run published something", c.command)
		l.Must(command...)
		assert.NotEqual(t, before, figures(), c.command)
		l.Must("undo", l.lastChange())
		assert.Equal(t, before, figures(), "undo of %v", c.command)
	}
	l.Must("forget", "--yes", "--cluster", "c")
	assert.Contains(t, l.refused("undo", l.lastChange()), "cannot be undone")
}
