package ipc

import (
	"context"
	"fmt"
	"net/http"
	"time"
)

// A verb or a call may rightly take hours, so meanwhile the client asks whether the daemon still answers at all.
const (
	pingInterval = 2 * time.Second
	pingTimeout  = 13 * time.Second
)

// watch gives up, through giveUp, once the daemon leaves a ping unanswered. It returns when ctx ends.
func (c *Client) watch(ctx context.Context, giveUp context.CancelCauseFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-time.After(pingInterval):
		}
		if c.isSilent(ctx) {
			giveUp(c.silence(pingInterval + pingTimeout))
		}
	}
}

func (c *Client) isSilent(ctx context.Context) bool {
	ping, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	request, _ := http.NewRequestWithContext(ping, http.MethodGet, "http://gpm/v1/ping", nil) // It is well formed.
	response, err := c.transport.RoundTrip(request)
	if err == nil {
		response.Body.Close()
	}
	return err != nil && ping.Err() != nil && ctx.Err() == nil
}

func (c *Client) silence(waited time.Duration) error {
	return fmt.Errorf("the daemon did not answer in %s, and may yet carry this out; the apps go on; "+
		"gpm.log in %s has its pid, and if you kill that, another takes over", waited, c.home)
}
