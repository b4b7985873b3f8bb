package ipc

import "context"

// Web is the answer to GET /v1/web: where the daemon serves its page.
type Web struct {
	Address string `json:"address"` // empty for nowhere
	// URL has the token, so whoever holds it may use the page.
	URL      string `json:"url,omitempty"`
	ReadOnly bool   `json:"read_only"`
	// Hosts are the names that the page answers to, besides localhost and its own addresses.
	Hosts []string `json:"hosts,omitempty"`
	// Error is why the daemon does not listen where it was told to.
	Error string `json:"error,omitempty"`
}

// WebChange is the body of POST /v1/web. A nil field keeps its current value.
type WebChange struct {
	// Address is [HOST:]PORT. An empty address turns the page off, and discards its token and settings.
	Address  *string  `json:"address,omitempty"`
	ReadOnly *bool    `json:"read_only,omitempty"`
	Hosts    []string `json:"hosts,omitzero"`
	// NewToken replaces the token, which invalidates every link and session.
	NewToken bool `json:"new_token,omitempty"`
}

// Web returns where the page is served.
func (c *Client) Web(ctx context.Context) (web Web, err error) {
	err = get(ctx, c, "web", &web)
	return web, err
}

// ServeWeb changes how the page is served. Later daemons remember the change.
func (c *Client) ServeWeb(ctx context.Context, change WebChange) (Web, error) {
	return post[Web](ctx, c, "web", change)
}
