package ingress

import (
	"context"
	"slices"

	"gpm/supervisor/internal/channel"
	"gpm/supervisor/internal/traffic"
)

// Drain returns when a process that has lost its weight has no client left,
// or else at the deadline of ctx, with the number of clients that the process still has.
func (a *App) Drain(ctx context.Context, leaver traffic.Leaver) (open int) {
	if a.usesProxy.Load() {
		a.drainProxies(ctx, leaver.Key)
	}
	return a.sockets.Drain(ctx, leaver)
}

// drainProxies waits until no proxy has a request on a process, or may still send the process one.
func (a *App) drainProxies(ctx context.Context, key string) {
	targets := a.lastPlan().Targets
	i := slices.IndexFunc(targets, func(t traffic.Target) bool { return t.Key == key })
	if i < 0 || !isProxied(targets[i]) {
		return
	}
	serial := targets[i].Serial
	deadline, _ := ctx.Deadline()
	a.change(func() { a.state.BeginDrain(serial, deadline) })
	_ = a.await(ctx, func() bool { return !a.state.MayUse(serial) }) // The caller counts the clients that are left.
	a.change(func() { a.state.EndDrain(serial) })
}

// AwaitUnused is for a process that has lost its weight and will come back. It returns once no client is on its way
// to the process and no proxy has a request on the process, or else at the deadline of ctx.
func (a *App) AwaitUnused(ctx context.Context, key string) {
	if a.usesProxy.Load() {
		_ = a.await(ctx, func() bool { return !a.state.MayUseFormerTargets() }) // The deadline is no failure.
	}
	a.sockets.AwaitUnused(ctx, key)
}

// AwaitPaused returns once the proxies hold the app's new requests and none is in flight,
// or else at the deadline of ctx.
// The number of requests in flight is valid only if every proxy has confirmed the pause.
func (a *App) AwaitPaused(ctx context.Context) (inFlight int, confirmed bool) {
	_ = a.await(ctx, func() bool { // The results say how far the pause has come.
		inFlight, confirmed = a.state.InFlight()
		return confirmed && inFlight == 0
	})
	return inFlight, confirmed
}

// Tally returns once the requests that the proxies have counted are reported, or when ctx ends.
func (a *App) Tally(ctx context.Context) {
	if !a.usesProxy.Load() {
		return
	}
	var asked []*channel.Conn
	a.manager.actor.Call(func() {
		for _, process := range a.state.Serving() {
			if r := a.manager.runners[process]; r.conn != nil {
				r.send(channel.Message{Type: channel.Count, ProxyFields: channel.ProxyFields{App: a.state.Name}})
				asked = append(asked, r.conn)
			}
		}
	})
	channel.AwaitHeard(ctx, asked)
}

// InHand counts the app's requests and tunnels in the proxies, and the connections of the processes with these keys.
func (a *App) InHand(ctx context.Context, keys []string) int {
	var inProxies int
	if a.usesProxy.Load() {
		a.Tally(ctx)
		a.manager.actor.Call(func() { inProxies = a.state.Load() })
	}
	return inProxies + a.sockets.Connections(keys)
}
