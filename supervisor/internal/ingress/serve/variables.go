package serve

import "gpm/ipc/fileserver"

func newSite(folder string, variable func(string) string) (*site, error) {
	options, err := fileserver.OptionsOf(variable)
	s := &site{folder: folder, spa: options.SPA, listing: options.Listing, homepage: options.Homepage}
	if options.Username != "" {
		s.login = digest(options.Username, options.Password)
	}
	return s, err
}
