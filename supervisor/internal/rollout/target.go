package rollout

// Target is the instances of an app that a command names. The ids are looked up only when the command runs.
type Target struct {
	// IDs is nil if the command names the app itself.
	IDs []int
	// All is set if IDs were all of the app's ids when the command was given.
	All bool
}

// Partial reports whether the command, when it was given, named only some of the app's instances.
func (t Target) Partial() bool { return t.IDs != nil && !t.All }

// among returns the slots that the target names now, and whether those slots are the whole app.
func (t Target) among(all slots) (named slots, whole bool) {
	named = all.With(t.IDs)
	return named, !t.Partial() && len(named) == len(all)
}
