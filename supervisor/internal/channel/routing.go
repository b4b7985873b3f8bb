package channel

import (
	"net/netip"
	"time"
)

// Proxy is what one says of itself. An earlier release's says nothing.
type Proxy struct {
	Binary string   `json:"Binary"` // differs from file to file
	UID    uint32   `json:"UID"`
	Apps   []string `json:"Apps,omitempty"` // for which it has routes
}

// Routing is all that a proxy is told of one app.
type Routing struct {
	Backends []Backend `json:"Backends"`
	// Canary lists the serials of the backends that get Percent of the requests. The others get the rest.
	Canary  []int `json:"Canary,omitempty"`
	Percent int   `json:"Percent,omitempty"`
	// Leaving has the end of each former backend's drain, by serial.
	Leaving map[int]time.Time `json:"Leaving,omitempty"`

	// Cookie names the one that keeps a client on one instance, if any does.
	Cookie    string         `json:"Cookie"`
	ByAddress bool           `json:"ByAddress,omitempty"` // the client's address does that
	Trusted   []netip.Prefix `json:"Trusted"`             // the peers whose forwarding headers are kept
	Hold      time.Duration  `json:"Hold"`                // how long a request waits for a backend
	AccessLog bool           `json:"AccessLog,omitempty"`

	Hosts  []string `json:"Hosts,omitempty"` // none for all
	Prefix string   `json:"Prefix,omitempty"`
	// Stopped gives way to an app that runs, and has the same hosts and prefix.
	Stopped bool   `json:"Stopped,omitempty"`
	Asleep  bool   `json:"Asleep,omitempty"` // a request must knock
	Pause   *Pause `json:"Pause,omitempty"`
	TLS     *TLS   `json:"TLS,omitempty"`
	// Challenges are a certificate authority's. They may be for hosts that the app does not have yet.
	Challenges []Challenge `json:"Challenges,omitempty"`
}

// Backend is a process that takes requests from the proxy.
type Backend struct {
	Serial  int    `json:"Serial"`
	Index   int    `json:"Index"`
	Address string `json:"Address"`
	HTTP2   bool   `json:"HTTP2,omitempty"`
}

// Pause holds every new request.
type Pause struct {
	Hold time.Duration `json:"Hold"`
	Page string        `json:"Page,omitempty"`
}

// TLS means that a request without it is redirected.
type TLS struct {
	Port uint16 `json:"Port"` // where to
	// Certificates are each a key and its chain, as PEM. Without any, the proxy keeps those that it has.
	Certificates []string `json:"Certificates,omitempty"`
}

// Challenge is http-01, with a path and its answer, or tls-alpn-01, with a host and its certificate.
type Challenge struct {
	For    string `json:"For"`
	Answer string `json:"Answer"`
}
