package watch

import "time"

// A file that somebody has saved counts as output only after changing in this many builds in a row,
// as people save during builds too.
const savedStreak = 4

// outputs tells what a build writes from what is saved while it runs, which the kernel does not.
type outputs struct {
	files    map[string]origin // nil if there is no build
	building bool
	builds   int
}

type origin struct {
	saved, built bool
	// It has changed in each of streak builds, up to the one numbered last.
	last, streak int32
}

func (o *outputs) exists(path string) {
	if _, known := o.files[path]; o.files != nil && !known {
		o.files[path] = origin{}
	}
}

// claims takes for output what changes during the first build, is new during a later one, or changes
// during two in a row. So a doubt costs one more reload, and loses no save.
func (o *outputs) claims(path string) bool {
	if o.files == nil {
		return false
	} else if !o.building {
		o.files[path] = origin{saved: true}
		return false
	}
	file, known := o.files[path]
	if build := int32(o.builds); file.last == build-1 {
		file.last, file.streak = build, file.streak+1
	} else if file.last != build {
		file.last, file.streak = build, 1
	}
	likely := !file.saved && (!known || o.builds == 1 || file.streak >= 2)
	file.built = file.built || file.streak >= savedStreak || likely
	o.files[path] = file
	return file.built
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
}

func (w *Watcher) catchUp() {
	done := make(chan struct{})
	select {
	case w.looks <- done:
		<-done
	case <-w.ctx.Done():
	}
}
