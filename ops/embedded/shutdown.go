package embedded

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"strings"
	"time"
)

// How long a stopping engine may spend on each kind of background work. The next start takes up the rest.
const (
	mergeBudget   = 15 * time.Second
	cleanupBudget = 3 * time.Second
)

// finishBackgroundWork lets the engine merge and clean up before its process exits. Under short commands alone it would
// otherwise begin the same merges at each start without ever finishing them, and never remove the parts they replace.
//
// The engine is not asked to shut down. All that it has acknowledged is on disk, its shutdown waits 5 s for any open
// connection, and it would end the start-up session, which keeps others from logging in as the default user.
func finishBackgroundWork(a access) {
	engine := loopbackURL("http", ownerUser, a.Password, a.HTTPPort, "")
	await := func(name string, budget time.Duration, done func(context.Context) (bool, error)) {
		ctx, cancel := context.WithTimeout(context.Background(), budget)
		defer cancel()
		if err := poll(ctx, func() (bool, error) { return done(ctx) }); err != nil {
			log.Printf("stopping before the end of %s: %v", name, err)
		}
	}
	await("merges", mergeBudget, func(ctx context.Context) (bool, error) {
		tasks, err := ask(ctx, engine,
			"SELECT value FROM system.metrics WHERE metric = 'BackgroundMergesAndMutationsPoolTask'")
		return tasks == "0", err
	})
	await("the removal of old parts", cleanupBudget, func(ctx context.Context) (bool, error) {
		// This wakes the cleaner, which keeps the parts that are younger than their table's old_parts_lifetime.
		if _, err := ask(ctx, engine, "SYSTEM START CLEANUP"); err != nil {
			return false, err
		}
		pending, err := ask(ctx, engine, "SELECT count() FROM system.parts "+
			"WHERE _state = 'Deleting' OR (_state = 'Outdated' AND toUInt32(last_removal_attempt_time) = 0)")
		return pending == "0", err
	})
}

// ask runs a query over HTTP and returns its answer as text.
func ask(ctx context.Context, address, query string) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, address, strings.NewReader(query))
	if err != nil {
		return "", err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	answer = bytes.TrimSpace(answer)
	if err == nil && response.StatusCode != http.StatusOK {
		return "", fmt.Errorf("%s: %s", response.Status, answer)
	}
	return string(answer), err
}
