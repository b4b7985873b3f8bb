package watch

import "time"

// A file that somebody has saved counts as output only after changing in this many builds in a row,
// as people save during builds too.
const savedStreak = 4

// outputs tells a build's output apart from files that people save during the build. The kernel does not say who wrote.
type outputs struct {
	files    map[string]origin // nil if there is no build
	building bool
	builds   int
}

type origin struct {
	saved, built bool
	// The file has changed in streak builds in a row, of which the latest has the number last.
	last, streak int32
}

func (o *outputs) exists(path string) {
	if _, known := o.files[path]; o.files != nil && !known {
		o.files[path] = origin{}
	}
}

// claims reports whether a changed file is a build's output: it changes during the first build, is new during a later
// build, or changes during two builds in a row. So a doubt costs one more reload, and loses no save.
func (o *outputs) claims(path string) bool {
	if o.files == nil {
		return false
	}
	if !o.building {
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

// Building runs a build, and ignores the files that the build writes.
func (w *Watcher) Building(build func()) {
	<-w.ready
	w.mu.Lock()
	w.outputs.building = true
	w.outputs.builds++
	w.mu.Unlock()
	build()
	if w.filter.Poll == 0 {
		time.Sleep(shortRest / 2) // The build's last events are still on their way.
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
