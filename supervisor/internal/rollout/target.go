package rollout

// Target is the instances of an app that a command names. What the ids mean is decided when the command runs.
type Target struct {
	IDs []int // nil for the app itself
	// All is set if they were all of its ids when the command was given.
	All bool
}

// Partial reports whether it named less than the app then.
func (t Target) Partial() bool { return t.IDs != nil && !t.All }

// among returns the slots that it names now, and whether that is the whole app.
func (t Target) among(all slots) (named slots, whole bool) {
	named = all.With(t.IDs)
	return named, !t.Partial() && len(named) == len(all)
}
