package watch

import "time"

// outputs tells what a build writes from what is saved while it runs, which the kernel does not.
type outputs struct {
	files    map[string]origin // nil if there is no build
	building bool
	builds   int
}

type origin uint8

const (
	unseen origin = iota
	unchanged
	saved   // outside every build
	built   // only ever during one
	unsure  // during this one
	suspect // during an earlier one
)

func (o *outputs) exists(path string) {
	if o.files != nil && o.files[path] == unseen {
		o.files[path] = unchanged
	}
}

// claims takes for output what changes during the first build, is new during a later one, or changes
// during two. So a doubt costs one more reload, and loses no save.
func (o *outputs) claims(path string) bool {
	switch was := o.files[path]; {
	case o.files == nil:
		return false
	case !o.building:
		if was != built {
			o.files[path] = saved
		}
		return false
	case was == saved:
		return false
	case was == unchanged && o.builds > 1 || was == unsure:
		o.files[path] = unsure
		return false
	}
	o.files[path] = built
	return true
}

// Building runs a build.
func (w *Watcher) Building(build func()) {
	<-w.ready
	w.mu.Lock()
	w.outputs.building, w.outputs.builds = true, w.outputs.builds+1
	w.mu.Unlock()
	build()
	if w.filter.Poll == 0 {
		time.Sleep(shortRest / 2) // Its last events are still on their way.
	} else {
		w.catchUp()
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.outputs.building = false
	for path, was := range w.outputs.files {
		if was == unsure {
			w.outputs.files[path] = suspect
		}
	}
}

func (w *Watcher) catchUp() {
	done := make(chan struct{})
	select {
	case w.looks <- done:
		<-done
	case <-w.ctx.Done():
	}
}
