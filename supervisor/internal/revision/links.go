package revision

import (
	"slices"

	"gpm/ipc"
)

// A revision pins each link on the way to its code: the command names the link's target, and not the link.
// So a restart runs the same release, wherever the link leads by then.

// Pins are the symlinks that a revision has followed, each with the target that it had at that time.
type Pins struct {
	// Release is the link to the release's folder.
	Release ipc.Link `json:"Release,omitzero"`
	// OtherLinks lead to other folders of code, and FileLinks to single files.
	OtherLinks []ipc.Link `json:"OtherLinks,omitempty"`
	FileLinks  []ipc.Link `json:"FileLinks,omitempty"`
}

// FolderLinks lists the links to folders.
func (p *Pins) FolderLinks() []ipc.Link {
	if p.Release.Path == "" {
		return p.OtherLinks
	}
	return append([]ipc.Link{p.Release}, p.OtherLinks...)
}

// Pin replaces each pinned link in a text by its target.
func (p *Pins) Pin(text string) string {
	links := slices.SortedFunc(slices.Values(p.FolderLinks()), func(a, b ipc.Link) int {
		return len(b.Path) - len(a.Path) // One link may lie below another.
	})
	for _, link := range links {
		text = MovePaths(text, link.Path, link.Target)
	}
	return text
}
