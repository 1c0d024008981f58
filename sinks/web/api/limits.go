package api

import (
	"context"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice-hpc/sluice/sinks/report"
)

const (
	// RequestTime bounds a page or a call.
	RequestTime = 30 * time.Second
	// DownloadTime bounds a download of jobs, which is sent as fast as its client reads it.
	DownloadTime = 15 * time.Minute
	// concurrentCalls and the pages' queries together stay within the pool of connections.
	concurrentCalls = 6
)

// Cap is what the database may spend on one query of a page or a call.
var Cap = report.Cap{Time: DownloadTime, Memory: 2 << 30}

// Limiter bounds how many requests use the database at once.
type Limiter struct{ slots *semaphore.Weighted }

// NewLimiter returns a limiter that admits so many requests at a time.
func NewLimiter(requests int64) Limiter { return Limiter{semaphore.NewWeighted(requests)} }

// Acquire waits up to RequestTime for room. Unless it fails, the caller must call Release.
func (l Limiter) Acquire(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTime)
	defer cancel()
	if l.slots.Acquire(ctx, 1) != nil {
		return Problem{http.StatusServiceUnavailable, "the server is busy; try again in a moment"}
	}
	return nil
}

// Release makes room for another request.
func (l Limiter) Release() { l.slots.Release(1) }
