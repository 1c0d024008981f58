package embedded

import (
	"context"
	"errors"
	"fmt"
	"os"
	"syscall"
	"time"
)

// lock is a flock(2) lock. It is used directly because a lock is handed to a child and changes mode in place.
type lock struct{ file *os.File }

func openLock(path string) (*lock, error) {
	// NFS grants an exclusive lock only on a file that is open for writing.
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	return &lock{file}, nil
}

// acquire waits for an exclusive lock on path.
func acquire(ctx context.Context, path string) (*lock, error) {
	l, err := openLock(path)
	if err != nil {
		return nil, err
	}
	if err := l.wait(ctx, syscall.LOCK_EX); err != nil {
		l.release()
		return nil, err
	}
	return l, nil
}

// try takes the lock in mode LOCK_SH or LOCK_EX if it is free. A failed change of mode may drop the mode held before.
func (l *lock) try(mode int) (bool, error) {
	err := l.flock(mode | syscall.LOCK_NB)
	if errors.Is(err, syscall.EWOULDBLOCK) {
		return false, nil
	}
	return err == nil, err
}

func (l *lock) wait(ctx context.Context, mode int) error {
	return poll(ctx, func() (bool, error) { return l.try(mode) })
}

func (l *lock) flock(how int) error {
	for {
		switch err := syscall.Flock(int(l.file.Fd()), how); {
		case err == nil:
			return nil
		case !errors.Is(err, syscall.EINTR):
			return fmt.Errorf("locking %s (the folder must be on a file system with flock): %w", l.file.Name(), err)
		}
	}
}

// deleted reports whether the lock's file is gone from its path, so that it no longer binds anyone who comes later.
func (l *lock) deleted() bool {
	named, err := os.Stat(l.file.Name())
	if err != nil {
		return errors.Is(err, os.ErrNotExist)
	}
	held, err := l.file.Stat()
	return err == nil && !os.SameFile(held, named)
}

// release may be called twice. It unlocks before closing,
// since a child that is being forked shares the descriptor for a moment.
func (l *lock) release() {
	_ = l.flock(syscall.LOCK_UN)
	_ = l.file.Close()
}

// poll calls done until it is true or fails. The pause is a small share of the time waited so far,
// which keeps short waits exact and long ones cheap.
func poll(ctx context.Context, done func() (bool, error)) error {
	for began := time.Now(); ; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(time.Millisecond+time.Since(began)/50, 100*time.Millisecond)):
		}
	}
}
