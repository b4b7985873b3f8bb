package rollout_test

// AwaitSteering fails now and then, as when the kernel refuses a BPF program.
func (h host) AwaitSteering() error { return h.mayFail(40) }
