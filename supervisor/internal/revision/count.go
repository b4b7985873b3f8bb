package revision

// Ranged reports whether the count follows the load.
func (r *Revision) Ranged() bool { return r.Spec.MinInstances != nil }

// MaySleep reports whether it does so down to none.
func (r *Revision) MaySleep() bool { return r.Ranged() && *r.Spec.MinInstances == 0 }
