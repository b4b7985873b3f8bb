package instance

import (
	"fmt"

	"gpm/supervisor/internal/instance/health"
	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/sockets/addr"
)

// spokenTo returns the protocol that the proxy speaks to an address of a process, or "" if the proxy goes elsewhere.
func spokenTo(launch *model.Launch, found *model.Findings, address addr.Address) health.Protocol {
	switch _, dialable := address.Dialable(); {
	case found.Backend == "" || dialable != found.Backend:
		return ""
	case launch.Revision.Spec.ProxyHTTP2:
		return health.HTTP2
	}
	return health.HTTP1
}

// mismatch says why the proxy would answer every request for a process with 502, if it would.
func mismatch(wanted, speaks health.Protocol) string {
	remedy := "start it without --proxy"
	switch {
	case speaks == "" || speaks == wanted:
		return ""
	case speaks == health.TLS:
		remedy = "have it serve without TLS and give gpm its tls_cert and tls_key, or " + remedy
	case speaks == health.HTTP2:
		remedy = "add --proxy-http2"
	case wanted == health.HTTP2:
		remedy = "give --proxy-http2=false"
	}
	return fmt.Sprintf("speaks %s on its $PORT, where the proxy speaks plain %s; %s (--accept-check=false skips this test)",
		speaks, wanted, remedy)
}
