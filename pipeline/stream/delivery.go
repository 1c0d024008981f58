package stream

import (
	"context"
	"fmt"
	"sync"
	"time"
)

// delivery is the messages that one worker holds.
type delivery struct {
	mu       sync.Mutex // guards messages against keepAlive
	messages []*Message
}

func (d *delivery) add(message *Message) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.messages = append(d.messages, message)
}

// keepAlive holds off redelivery, however long an insert takes, until stop.
func (d *delivery) keepAlive() (stop func()) {
	done := make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(ackWait / 4):
			}
			d.mu.Lock()
			for _, message := range d.messages {
				_ = message.raw.InProgress() // at worst, the message is stored twice
			}
			d.mu.Unlock()
		}
	}()
	return func() { close(done) }
}

func (d *delivery) giveBack() {
	for _, message := range d.messages {
		_ = message.raw.Nak() // at worst, the message returns after ackWait
	}
}

// acknowledge waits for the server to confirm the last acknowledgement, and so
// those before it.
func (d *delivery) acknowledge() error {
	ctx, cancel := context.WithTimeout(context.Background(), requestTimeout)
	defer cancel()
	for i, message := range d.messages {
		acknowledge := message.raw.Ack
		if i == len(d.messages)-1 {
			acknowledge = func() error { return message.raw.DoubleAck(ctx) }
		}
		if err := acknowledge(); err != nil {
			return fmt.Errorf("acknowledging messages: %w", err)
		}
	}
	return nil
}
