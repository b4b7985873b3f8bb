package store

import (
	"encoding/json"
	"fmt"

	"gpm/supervisor/internal/model"
	"gpm/supervisor/internal/store/saved"
)

// Load calls add for each saved app whose name is not in known. It returns an error for each damaged file.
func Load(home string, known []string, add func(*model.Saved)) (damage []error) {
	skipped := map[saved.File]bool{}
	for _, name := range known {
		skipped[saved.OfApp(home, name)] = true
	}
	for _, file := range saved.Apps(home) {
		if skipped[file] {
			continue
		}
		err := file.Read(func(content []byte) error {
			app, err := parse(content)
			if err != nil {
				return err
			}
			if saved.OfApp(home, app.Name()) != file {
				return fmt.Errorf("it holds the app %q", app.Name())
			}
			add(app)
			return nil
		})
		if err != nil {
			damage = append(damage, err)
		}
	}
	return damage
}

// LoadSnapshot calls add for every app of the snapshot. If any app cannot be read, it adds none.
func LoadSnapshot(home string, add func(*model.Saved)) error {
	return saved.Snapshot(home).Read(func(content []byte) error {
		var items []json.RawMessage
		err := json.Unmarshal(content, &items)
		apps := make([]*model.Saved, len(items))
		for i := 0; err == nil && i < len(items); i++ {
			apps[i], err = parse(items[i])
		}
		for i := 0; err == nil && i < len(apps); i++ {
			add(apps[i])
		}
		return err
	})
}

// Write saves an app that has no Disk yet.
func Write(home string, app model.Saved) error {
	return saved.OfApp(home, app.Name()).Write(savedRecordOf(&app))
}

// Remove deletes the file of an app that has no Disk.
func Remove(home, name string) error { return saved.OfApp(home, name).Remove() }

// WriteSnapshot replaces the snapshot, which `gpm save` writes.
func WriteSnapshot(home string, apps []model.Saved) error {
	// Each app is encoded first. Otherwise it would get the unknown keys of the app at its position in the last
	// snapshot.
	items := make([]json.RawMessage, len(apps))
	for i := range apps {
		items[i] = encode(savedRecordOf(&apps[i]))
	}
	return saved.Snapshot(home).Write(items)
}
