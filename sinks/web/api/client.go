package api

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"strings"

	"github.com/sluice-hpc/sluice/sinks/report"
)

// Client asks a server for reports. The server's own failures are each a Problem.
type Client struct {
	server *url.URL
	token  string
}

var errNotSluice = errors.New("what answers there is not sluice's API; a sign-on proxy must let " + Root +
	" through with its Authorization header")

// NewClient takes the address of a server's dashboard, and a token.
func NewClient(address, token string) (*Client, error) {
	server, err := url.Parse(strings.TrimSpace(address))
	if err != nil || server.Scheme != "http" && server.Scheme != "https" || server.Host == "" {
		return nil, errors.New("it is no address such as https://sluice.example.org")
	}
	return &Client{server, strings.TrimSpace(token)}, nil
}

// Reply is a report.Replier.
func (c *Client) Reply(ctx context.Context, asked *report.Report, values url.Values) (report.Reply, error) {
	body, err := c.get(ctx, asked, values, outputCells)
	if err != nil {
		return report.Reply{}, err
	}
	return readCells(body)
}

// SQL returns a report's query.
func (c *Client) SQL(ctx context.Context, asked *report.Report, values url.Values) (string, error) {
	body, err := c.get(ctx, asked, values, "sql")
	if err != nil {
		return "", err
	}
	defer body.Close()
	sql, err := io.ReadAll(body)
	return strings.TrimSuffix(string(sql), "\n"), err
}

// noRedirects keeps the token from any other address, and a sign-on page from passing for an answer.
var noRedirects = &http.Client{
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

func (c *Client) get(ctx context.Context, asked *report.Report, values url.Values, output string,
) (io.ReadCloser, error) {
	query := url.Values{"output": {output}}
	maps.Copy(query, values)
	return c.fetch(ctx, asked.Name, query, mediaTypes[output])
}

func (c *Client) fetch(ctx context.Context, path string, query url.Values, mediaType string) (io.ReadCloser, error) {
	address := c.server.JoinPath(Root, path)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.token)
	response, err := noRedirects.Do(request)
	if failed, ok := errors.AsType[*url.Error](err); ok {
		return nil, fmt.Errorf("the server does not answer: %w", failed.Err)
	} else if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK && strings.HasPrefix(response.Header.Get("Content-Type"), mediaType) {
		return response.Body, nil
	}
	defer response.Body.Close()
	var problem problemBody
	if json.NewDecoder(io.LimitReader(response.Body, 1<<20)).Decode(&problem) != nil || problem.Error == "" {
		return nil, fmt.Errorf("%s: %w", response.Status, errNotSluice)
	}
	return nil, Problem{response.StatusCode, problem.Error}
}
