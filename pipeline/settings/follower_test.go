package settings_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/settings"
	"github.com/sluice-hpc/sluice/schemas"
)

func TestAFollowerStopsAtAnEventOfALaterRelease(t *testing.T) {
	flags := new(schemas.Flags)
	flags.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, 999, protowire.VarintType), 1))
	snapshots := []*schemas.Snapshot{{Flags: flags}}
	for name, event := range map[string]settings.Event{
		"a key of the site":     {Site: &schemas.SiteEvent{Rgu: new("a_later_key: 1")}},
		"a key of a cluster":    {Cluster: "c", Rates: &schemas.RatesEvent{Settings: new("a_later_key: 1")}},
		"a field of a snapshot": {Cluster: "c", Rates: &schemas.RatesEvent{Snapshots: snapshots}},
	} {
		streams := testbed.Streams(t, testbed.NATSFromConfig(t, "jetstream {}").ClientURL())
		_, err := streams.Ensure(t.Context())
		require.NoError(t, err)
		require.NoError(t, settings.NewDraft(schemas.KindApply, "").Publish(t.Context(), streams, event))
		_, err = settings.Follow(streams).Current(t.Context())
		assert.ErrorIs(t, err, schemas.ErrIncompatible, name)
	}
}
