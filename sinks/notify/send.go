package notify

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/cenkalti/backoff/v5"
)

// attempts is how often a pass tries one message. What still fails is due in the next pass.
const attempts = 3

// firstPause comes before the second attempt, and later pauses grow. Tests shorten it.
var firstPause = backoff.DefaultInitialInterval

// send hands a message over at most once. It is entered in the journal before the server gets it, and taken out again
// only if it certainly did not arrive. So neither a second process nor a restart can repeat it.
func (p *pass) send(ctx context.Context, to recipient, message Message, seen, added entries) (State, error) {
	if err := p.unreachable[to.channel]; err != nil {
		return Failed, fmt.Errorf("not tried, since the server failed before: %w", err)
	}
	state, pauses := Failed, backoff.NewExponentialBackOff()
	pauses.InitialInterval = firstPause
	_, err := backoff.Retry(ctx, func() (_ struct{}, err error) {
		state, err = p.attempt(ctx, to, message, seen, added)
		if refused, ok := errors.AsType[*refusal](err); state != Failed || ok && !refused.temporary {
			err = backoff.Permanent(err)
		}
		return struct{}{}, err
	}, backoff.WithBackOff(pauses), backoff.WithMaxTries(attempts))
	if _, refused := errors.AsType[*refusal](err); err != nil && !refused {
		p.unreachable[to.channel] = err
	}
	return state, err
}

// journalTimeout is how long the journal gets to take an outcome, even while the process is stopping.
const journalTimeout = 30 * time.Second

// attempt tries a message once, and keeps the journal in step with the outcome.
func (p *pass) attempt(ctx context.Context, to recipient, message Message, seen, added entries) (State, error) {
	keys, recorded := slices.Collect(maps.Keys(added)), false
	err := to.channel.send(ctx, to.address, message, func() error {
		err := p.journal(to).replace(ctx, keys, seen, added)
		recorded = err == nil
		return err
	})
	state := Failed
	switch {
	case errors.Is(err, errTaken):
		return Sending, nil
	case !recorded:
		return Failed, err
	case err == nil:
		state = Sent
	case errors.Is(err, errUnconfirmed):
		state = Unconfirmed
	}
	outcome := seen
	if state != Failed {
		outcome = entries{}
		for key, e := range added {
			e.State = state
			outcome[key] = e
		}
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), journalTimeout)
	defer cancel()
	if unsaved := p.journal(to).replace(ctx, keys, added, outcome); unsaved != nil {
		return Unconfirmed, errors.Join(err, fmt.Errorf("recording that it is %s: %w", state, unsaved))
	}
	return state, err
}
