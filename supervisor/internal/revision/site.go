package revision

// FileServer begins the file server's command. That of any other begins with an absolute path.
const FileServer = "gpm"

// ServesFiles reports whether the app is gpm's file server. Its Path is then the folder that it serves,
// and its program is whichever binary the keeper runs at the time.
func (r *Revision) ServesFiles() bool { return len(r.Args) > 0 && r.Args[0] == FileServer }
