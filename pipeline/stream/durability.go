package stream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-hpc/sluice/schemas"
)

const (
	// settingsSubject is the only place where a client can learn whether a server
	// syncs. It belongs to the system account, so ours must import it.
	settingsSubject = "$SYS.REQ.SERVER.PING.JSZ"
	// settingsWait is how long the servers get to answer it.
	settingsWait = 3 * time.Second
)

// Durability gives each way in which the servers may lose an event that they have
// acknowledged. What it cannot find out is a risk too.
func (s *Streams) Durability(ctx context.Context) ([]schemas.DurabilityRisk, error) {
	var risks []schemas.DurabilityRisk
	holders := map[string]bool{}
	for _, name := range []string{JobsStream, RatesStream, checkpointStream} {
		stream, err := s.js.Stream(ctx, name)
		if err != nil {
			return nil, fmt.Errorf("opening stream %s: %w", name, err)
		}
		info := stream.CachedInfo()
		for _, weakness := range weaknesses(info, s.replicas) {
			risks = append(risks, schemas.DurabilityRisk{Reason: "stream " + name + " " + weakness, Certain: true})
		}
		if info.Cluster == nil || info.Cluster.Leader == "" {
			holders[s.conn.ConnectedServerName()] = true
			continue
		}
		holders[info.Cluster.Leader] = true
		for _, replica := range info.Cluster.Replicas {
			if !replica.Offline {
				holders[replica.Name] = true
			}
		}
	}
	unsynced, err := s.unsynced(ctx, holders)
	return append(risks, unsynced...), err
}

func weaknesses(info *jetstream.StreamInfo, replicas int) (found []string) {
	note := func(weak bool, format string, args ...any) {
		if weak {
			found = append(found, fmt.Sprintf(format, args...))
		}
	}
	config := info.Config
	note(config.Storage != jetstream.FileStorage, "is kept in memory")
	note(config.PersistMode == jetstream.AsyncPersistMode, "acknowledges before it writes (persist_mode: async)")
	note(config.Replicas < replicas,
		"has %d of the %d replicas asked for; `nats stream edit %s --replicas %[2]d` adds them",
		config.Replicas, replicas, config.Name)
	if info.Cluster != nil {
		for _, replica := range info.Cluster.Replicas {
			note(replica.Offline, "has its replica on %s offline", replica.Name)
		}
	}
	note(config.Retention != jetstream.LimitsPolicy, "deletes what has been read (retention: %s)", config.Retention)
	note(config.MaxAge > 0, "deletes what is older than %s (max_age)", config.MaxAge)
	note(config.Discard == jetstream.DiscardOld && (config.MaxMsgs > 0 || config.MaxBytes > 0),
		"deletes its oldest messages when it is full (discard: old)")
	// A checkpoint is meant to replace the one before it.
	note(config.Name != checkpointStream && config.MaxMsgsPerSubject > 0 && !config.DiscardNewPerSubject,
		"keeps only the last %d messages of each cluster (max_msgs_per_subject)", config.MaxMsgsPerSubject)
	return found
}

// unsynced gives a risk for each of the named servers that does not show that
// it syncs every write. It empties waiting as they answer.
func (s *Streams) unsynced(ctx context.Context, waiting map[string]bool) (risks []schemas.DurabilityRisk, err error) {
	replies, err := s.conn.SubscribeSync(s.conn.NewInbox())
	if err != nil {
		return nil, err
	}
	defer func() { _ = replies.Unsubscribe() }()
	if err := s.conn.PublishRequest(settingsSubject, replies.Subject, nil); err != nil {
		return nil, err
	}
	patience, cancel := context.WithTimeout(ctx, settingsWait)
	defer cancel()
	for len(waiting) > 0 {
		reply, err := replies.NextMsgWithContext(patience)
		if errors.Is(err, nats.ErrNoResponders) || err != nil && patience.Err() != nil {
			break
		}
		var answer struct {
			Server struct{ Name string }
			Data   *struct {
				Config struct {
					SyncAlways   bool          `json:"sync_always"`
					SyncInterval time.Duration `json:"sync_interval"`
				}
			}
		}
		if err == nil {
			err = json.Unmarshal(reply.Data, &answer)
		}
		if err != nil {
			return nil, fmt.Errorf("asking NATS for its settings: %w", err)
		}
		if answer.Data == nil || !waiting[answer.Server.Name] {
			continue
		}
		if delete(waiting, answer.Server.Name); !answer.Data.Config.SyncAlways {
			risks = append(risks, schemas.DurabilityRisk{Certain: true, Reason: fmt.Sprintf(
				"NATS server %s syncs to disk only every %s, so a power cut loses acknowledged events; "+
					"set `sync_interval: always` in its jetstream block",
				answer.Server.Name, answer.Data.Config.SyncInterval)})
		}
	}
	for name := range waiting {
		risks = append(risks, schemas.DurabilityRisk{Reason: fmt.Sprintf(
			"cannot tell whether NATS server %s syncs each write to disk, which by default it does not; "+
				"let sluice's account import %s from the system account, as ops/deploy/nats/nats.conf does",
			name, settingsSubject)})
	}
	slices.SortFunc(risks, func(a, b schemas.DurabilityRisk) int { return cmp.Compare(a.Reason, b.Reason) })
	return risks, ctx.Err()
}
