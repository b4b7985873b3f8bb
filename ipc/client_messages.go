package ipc

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"strconv"
)

// Config returns the config of one app.
func (c *Client) Config(ctx context.Context, target string) (config Config, err error) {
	err = get(ctx, c, "config?"+url.Values{"target": {target}}.Encode(), &config)
	return config, err
}

// Configure changes the config of one app, and reports on each instance.
func (c *Client) Configure(ctx context.Context, change ConfigChange) (ConfigResult, error) {
	return post[ConfigResult](ctx, c, "config", change)
}

// Send delivers a value, and reports on each instance.
func (c *Client) Send(ctx context.Context, message Message) ([]Delivery, error) {
	return post[[]Delivery](ctx, c, "send", message)
}

// Call delivers a call, and waits for the reply of each instance.
func (c *Client) Call(ctx context.Context, message Message) ([]Delivery, error) {
	return post[[]Delivery](ctx, c, "call", message)
}

// Map sends each line of jobs as a call to a free instance. It calls each with the results, in the order of the lines.
func (c *Client) Map(ctx context.Context, query MapQuery, jobs io.Reader, each func(JobResult) error) error {
	values := url.Values{
		"target":      {query.Target},
		"concurrency": {strconv.Itoa(query.Concurrency)},
		"retries":     {strconv.Itoa(query.Retries)},
		"timeout":     {query.Timeout.String()},
	}
	return stream(ctx, c, http.MethodPost, "map?"+values.Encode(), io.NopCloser(jobs), func(result JobResult) error {
		if result.Line == 0 {
			return &Error{Message: Unquote(result.Error)}
		}
		return each(result)
	})
}

// Events calls each for every event of the apps that the targets match, or of all apps if there is no target.
// It returns when ctx ends or the daemon shuts down.
func (c *Client) Events(ctx context.Context, targets []string, each func(Event) error) error {
	for {
		route := "events?" + url.Values{"target": targets}.Encode()
		if err := stream(ctx, c, http.MethodGet, route, nil, each); !errors.Is(err, ErrInterrupted) {
			return err
		}
	}
}
