package stream_test

import (
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sluice-hpc/sluice/ops/test/testbed"
	"github.com/sluice-hpc/sluice/pipeline/stream"
)

// showsSettings lets every client ask for the servers' settings.
const showsSettings = `
system_account: SYS
no_auth_user: anyone
accounts {
  SYS {exports: [{service: "$SYS.REQ.SERVER.PING.JSZ", response_type: stream}]}
  SLUICE {
    jetstream: enabled, users: [{user: anyone}]
    imports: [{service: {account: SYS, subject: "$SYS.REQ.SERVER.PING.JSZ"}}]
  }
}
`

const syncs = "jetstream {sync_interval: always}\n"

func ensured(t *testing.T, config stream.Config) *stream.Streams {
	t.Helper()
	streams, err := stream.Connect(config)
	require.NoError(t, err)
	t.Cleanup(streams.Close)
	_, err = streams.Ensure(t.Context())
	require.NoError(t, err)
	return streams
}

func plainClient(t *testing.T, url string) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(url)
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	require.NoError(t, err)
	return js
}

func durability(t *testing.T, config stream.Config) string {
	t.Helper()
	risks, err := ensured(t, config).Durability(t.Context())
	require.NoError(t, err)
	var reasons []string
	for _, risk := range risks {
		assert.Equal(t, !strings.HasPrefix(risk.Reason, "cannot tell"), risk.Certain, risk.Reason)
		reasons = append(reasons, risk.Reason)
	}
	return strings.Join(reasons, "\n")
}

func TestDurabilityOfAServer(t *testing.T) {
	of := func(config string) string {
		return durability(t, stream.Config{URL: testbed.NATSFromConfig(t, "server_name: solo\n"+config).ClientURL()})
	}
	assert.Empty(t, of(syncs+showsSettings))
	assert.Regexp(t, `^NATS server solo syncs to disk only every 2m0s.*$`, of("jetstream {}\n"+showsSettings))
	assert.Regexp(t, `^cannot tell whether NATS server solo syncs.*import \$SYS.REQ.SERVER.PING.JSZ.*$`, of(syncs))
}

func TestDurabilityOfTunedStreams(t *testing.T) {
	url := testbed.NATSFromConfig(t, syncs+showsSettings).ClientURL()
	ensured(t, stream.Config{URL: url})
	assert.Equal(t, 3, strings.Count(durability(t, stream.Config{URL: url, Replicas: 3}), "has 1 of the 3 replicas"))

	js := plainClient(t, url)
	jobs, err := js.Stream(t.Context(), stream.JobsStream)
	require.NoError(t, err)
	for want, tune := range map[string]func(*jetstream.StreamConfig){
		`^$`: func(c *jetstream.StreamConfig) { c.MaxBytes = 1 << 20 },
		`JOBS deletes its oldest`: func(c *jetstream.StreamConfig) {
			c.MaxBytes, c.Discard = 1<<20, jetstream.DiscardOld
		},
		`JOBS deletes what is older`:    func(c *jetstream.StreamConfig) { c.MaxAge = time.Hour },
		`JOBS keeps only the last 5`:    func(c *jetstream.StreamConfig) { c.MaxMsgsPerSubject = 5 },
		`JOBS deletes what has been re`: func(c *jetstream.StreamConfig) { c.Retention = jetstream.InterestPolicy },
	} {
		config := jobs.CachedInfo().Config
		tune(&config)
		_, err := js.UpdateStream(t.Context(), config)
		require.NoError(t, err)
		assert.Regexp(t, want, durability(t, stream.Config{URL: url}))
	}
}

func TestDurabilityAsksEveryReplica(t *testing.T) {
	config := stream.Config{URL: testbed.NATSCluster(t, "jetstream {}\n"+showsSettings)[0].ClientURL(), Replicas: 3}
	assert.Regexp(t, `^NATS server n0 syncs .*\nNATS server n1 syncs .*\nNATS server n2 syncs .*$`,
		durability(t, config))
}
