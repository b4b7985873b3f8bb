package instance

import "gpm/supervisor/internal/revision"

// privateFiles lists what a file server must not publish, even if it is in the folder that is served.
func privateFiles(r *revision.Revision, home string) []string {
	paths := []string{home, r.File}
	for _, path := range r.Spec.EnvFile {
		paths = append(paths, r.Locate(path))
	}
	if source := r.Routing.TLS; source != nil {
		paths = append(paths, source.KeyFile, source.CertFile)
	}
	return paths
}
