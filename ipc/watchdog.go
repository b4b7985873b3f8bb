package ipc

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// A verb or a call may take hours, so it has no timeout. The client pings the daemon instead, to detect a hang.
const (
	pingInterval = 2 * time.Second
	pingTimeout  = 13 * time.Second
)

// watch pings the daemon until ctx ends, and calls giveUp if a ping gets no answer.
func (c *Client) watch(ctx context.Context, giveUp context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pingInterval):
		}
		if c.isSilent(ctx) {
			giveUp(c.noAnswerError(pingInterval + pingTimeout))
		}
	}
}

func (c *Client) isSilent(ctx context.Context) bool {
	ping, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	request, _ := http.NewRequestWithContext(ping, http.MethodGet, "http://gpm/v1/ping", nil) // The URL is valid.
	response, err := c.transport.RoundTrip(request)
	if err == nil {
		response.Body.Close()
	}
	return err != nil && ping.Err() != nil && ctx.Err() == nil
}

func (c *Client) noAnswerError(waited time.Duration) error {
	return fmt.Errorf("the daemon did not answer in %s, and may yet carry this out; the apps go on; "+
		"gpm.log in %s has its pid, and if you kill that, another takes over", waited, c.home)
}
