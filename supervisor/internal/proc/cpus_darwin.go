package proc

import "runtime"

// CPUs counts the processors.
func CPUs() int { return runtime.NumCPU() }
