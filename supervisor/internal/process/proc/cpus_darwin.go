package proc

import "runtime"

// CPUs counts the processors.
func CPUs() int { return runtime.NumCPU() }

func mayRunOn(string) bool { return true }

func cgroupCPULeft() map[string]allowance { return map[string]allowance{} }

func cgroupMemoryLeft() uint64 { return ^uint64(0) }
