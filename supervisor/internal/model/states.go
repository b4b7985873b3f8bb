package model

// Lifecycle is where an app stands in the daemon's list.
type Lifecycle int

// The stages of an app's life.
const (
	// Listed is the usual stage.
	Listed Lifecycle = iota
	// Resurrecting lasts from the moment that a resurrect is accepted until it has dealt with the app.
	Resurrecting
	// Renaming means that the app has been stopped for a rename. On disk, the app stays as it was before.
	Renaming
	// Deleted is the end. A renamed app ends too, and another app goes on under the new name.
	Deleted
)

// FirstStart is how far an app's first start has come.
type FirstStart int

// The stages of a first start.
const (
	// StartNotAsked is an app that has been added with autostart off.
	StartNotAsked FirstStart = iota
	// StartDue lasts from the moment that the start is accepted until the start has ended. A new daemon resumes the
	// start.
	StartDue
	// StartOver means that the first start has ended, whether it has passed or failed.
	StartOver
)

// CountSource is who has chosen the number of instances.
type CountSource int

// The sources of a count.
const (
	// CountFromSpec is the key instances, or the load within that key's range.
	CountFromSpec CountSource = iota
	// CountFromScale is `gpm scale`. Its count outlasts any reload that does not set a count.
	CountFromScale
)

// ReloadEffect is what the last reload did to an app. A rollback of several apps undoes only that reload.
type ReloadEffect int

// The effects of a reload.
const (
	// Changed is a reload that deployed a revision.
	Changed ReloadEffect = iota
	// LeftAlone is a reload that failed, or that found nothing to change.
	LeftAlone
)
