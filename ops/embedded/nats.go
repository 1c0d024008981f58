package embedded

import (
	"context"
	"errors"
	"log"
	"runtime/debug"
	"time"

	"github.com/nats-io/nats-server/v2/server"
)

var natsKind = kind{name: "nats", data: "jetstream", start: startNATS}

const (
	// The server's heap is mostly the blocks that it wrote in the last 10 s. They have no pointers, so collecting often
	// is cheap, whereas a memory limit below their size would have it collect all the time.
	natsGCPercent  = 20
	natsMaxMemory  = 100 << 20 // bytes, for streams in memory
	natsMaxPayload = 8 << 20   // bytes
	// natsMaxStore leaves the disk as the only limit. The default is a share of the space that is free at
	// each start, which a grown stream would come to exceed.
	natsMaxStore = 1 << 50
)

func startNATS(f folder, a access) (stop func(), err error) {
	debug.SetGCPercent(natsGCPercent)
	s, err := server.NewServer(&server.Options{
		ServerName:         "sluice",
		Host:               loopback,
		Port:               a.Port,
		Username:           ownerUser,
		Password:           a.Password,
		MaxPayload:         natsMaxPayload,
		JetStream:          true,
		JetStreamMaxStore:  natsMaxStore,
		JetStreamMaxMemory: natsMaxMemory,
		StoreDir:           string(f),
		SyncAlways:         true,
		NoSigs:             true,
	})
	if err != nil {
		return nil, err
	}
	s.SetLogger(natsLog{}, false, false)
	s.Start()
	if !s.ReadyForConnections(patience) {
		return nil, errors.New("it does not listen")
	}
	watching, stopWatching := context.WithCancel(context.Background())
	go restartAfterFullDisk(watching, s, f)
	return func() {
		stopWatching()
		s.Shutdown()
		s.WaitForShutdown()
	}, nil
}

// restartAfterFullDisk ends the process, so that a command starts it again. A stream on which one write has failed
// takes no more for the life of the server. Until there is room it is left up, since it can still be read.
func restartAfterFullDisk(ctx context.Context, s *server.Server, f folder) {
	// A stream also looks unsound in the moment in which it is created or deleted.
	const looksBeforeRestart = 3
	// A server that was never sound, though it had room, would be no better for a restart.
	for curable, unsound := false, 0; ctx.Err() == nil; time.Sleep(time.Second) {
		health := s.Healthz(&server.HealthzOptions{})
		if health.Error == "" && s.JetStreamEnabled() || !f.hasRoom() {
			curable, unsound = true, 0
		} else if unsound++; curable && unsound >= looksBeforeRestart && ctx.Err() == nil {
			log.Fatalf("restarting, now that there is room on the disk: %s", health.Error)
		}
	}
}

// natsLog keeps warnings and errors, and ends the process on a fatal one.
type natsLog struct{}

func (natsLog) Noticef(string, ...any)         {}
func (natsLog) Debugf(string, ...any)          {}
func (natsLog) Tracef(string, ...any)          {}
func (natsLog) Warnf(format string, v ...any)  { log.Printf(format, v...) }
func (natsLog) Errorf(format string, v ...any) { log.Printf(format, v...) }
func (natsLog) Fatalf(format string, v ...any) { log.Fatalf(format, v...) }
