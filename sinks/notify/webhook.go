package notify

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

// webhook posts to an incoming webhook of Slack, or of a chat that takes the same JSON. Its address is a secret.
type webhook struct {
	address string
	client  *http.Client
}

func newWebhook(address string, timeout time.Duration) (channel, error) {
	parsed, err := url.Parse(address)
	if err != nil || parsed.Scheme != "https" && (parsed.Scheme != "http" || !isLoopback(parsed.Hostname())) {
		return nil, errors.New("write an https:// address; http:// is only for loopback")
	}
	// A redirect would turn the POST into a GET, whose success says nothing.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &webhook{address, &http.Client{Timeout: timeout, CheckRedirect: stay}}, nil
}

// longestPost, in characters, is below what Mattermost takes, and far below what Slack does.
const longestPost = 12_000

// chatText keeps a text from closing the block of code that it is in, and from making a link or a mention.
var chatText = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'")

func postOf(message Message) ([]byte, error) {
	whole := message.Subject + "\n\n" + message.Body
	text := fmt.Sprintf("%.*s", longestPost, whole)
	if text != whole {
		text += "\n(cut short: sluice notify --all lists the rest)\n"
	}
	return json.Marshal(struct {
		Text   string `json:"text"`
		Unfurl bool   `json:"unfurl_links"`
	}{Text: "```\n" + chatText.Replace(text) + "```"})
}

func (w *webhook) send(ctx context.Context, _ string, message Message, record func() error) error {
	post, err := postOf(message)
	if err != nil {
		return err
	}
	var written atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		WroteRequest: func(info httptrace.WroteRequestInfo) { written.Store(info.Err == nil) },
	})
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, w.address, bytes.NewReader(post))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Close = true // on a kept connection, a server that has hung up would look like one that took the post
	if err := record(); err != nil {
		return err
	}
	response, err := w.client.Do(request)
	switch {
	case err != nil && written.Load():
		return errUnconfirmed
	case err != nil:
		return errors.Unwrap(err) // the *url.Error around it quotes the address
	}
	defer response.Body.Close()
	if code := response.StatusCode; code >= http.StatusMultipleChoices {
		return &refusal{
			fmt.Errorf("the webhook answered %d %s", code, http.StatusText(code)),
			code == http.StatusTooManyRequests || code >= http.StatusInternalServerError,
		}
	}
	return nil
}
