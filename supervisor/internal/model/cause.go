package model

import "cmp"

// Cause is why gpm ends a process. Its text is stored, and shown to operators.
type Cause string

// The causes.
const (
	Replaced      Cause = "replaced"
	Stopped       Cause = "stopped"
	ScaledDown    Cause = "scaled down"
	CronRestart   Cause = "cron_restart"
	IllHealth     Cause = "unhealthy"
	OverMemory    Cause = "over max_memory_restart"
	KeeperKilled  Cause = "its keeper was killed"
	RolloutFailed Cause = "its rollout failed"

	outOfMemory     Cause = "out of memory" // the kernel's, for which gpm only restarts
	idle            Cause = "idle"
	notReady        Cause = "not ready within listen_timeout"
	overran         Cause = "over its timeout"
	missedPort      Cause = "it did not use the shared port"
	daemonRestarted Cause = "the daemon restarted before its rollout had ended"
	daemonStopped   Cause = "gpm stopped before its rollout had ended"
)

// routine reports whether such an end is no incident.
func (c Cause) routine() bool {
	return c == Replaced || c == Stopped || c == ScaledDown || c == idle || c == CronRestart || c == KeeperKilled
}

// isFault reports whether gpm ends a process for something that the process has done.
func (c Cause) isFault() bool {
	return c == IllHealth || c == OverMemory || c == notReady || c == overran
}

// isStuck reports whether gpm ends a process because the process makes no progress.
func (c Cause) isStuck() bool { return c == IllHealth || c == notReady || c == overran }

// counted is the name under which a restart for the cause is counted. A crash has no cause.
func (c Cause) counted() string {
	names := map[Cause]string{
		"": "crash", OverMemory: "memory", outOfMemory: "oom", IllHealth: "health", CronRestart: "cron",
	}
	return cmp.Or(names[c], "deploy")
}
