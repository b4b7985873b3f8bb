package fleet

import "gpm/supervisor/internal/app"

// Named returns the app with exactly that name, or nil.
func (f *Fleet) Named(name string) *app.App { return f.apps.named(name) }
