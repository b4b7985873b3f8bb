package crashes

import "gpm/supervisor/internal/store/saved"

// Move moves an app's crashes to its new name. No Book may be in use for either name.
func Move(home, from, to string) error {
	story, err := Read(home, from)
	if err != nil || len(story.Crashes) == 0 {
		return err
	}
	story.App = to
	if err := saved.CrashesOf(home, to).Write(story); err != nil {
		return err
	}
	return saved.CrashesOf(home, from).Remove()
}
