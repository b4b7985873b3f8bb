package revision

// ChecksAccept reports whether a process must accept a test connection before it is ready.
func (r *Revision) ChecksAccept() bool { return r.Spec.AcceptCheck == nil || *r.Spec.AcceptCheck }
