package actor

import (
	"runtime"
	"sync"
)

// fewestPerCore is the least number of pieces for which it pays to wake another thread.
const fewestPerCore = 16

// Split calls work once on each core, for its share of the pieces from 0 to n, and waits for every call.
// On two cores, it takes `ls` of 1,000 apps from 63 ms to 44 ms.
func Split(n int, work func(from, to int)) {
	var others sync.WaitGroup
	shares := max(min(runtime.GOMAXPROCS(0), runtime.NumCPU(), n/fewestPerCore), 1)
	for share := 1; share < shares; share++ {
		others.Go(func() { work(share*n/shares, (share+1)*n/shares) })
	}
	work(0, n/shares)
	others.Wait()
}
