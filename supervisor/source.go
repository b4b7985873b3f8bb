package supervisor

import (
	"gpm/ipc"
	"gpm/supervisor/internal/revision"
)

// source returns what the next revision is made from, given the last.
func (d *deployment) source(last revision.Source) (revision.Source, error) {
	next := last
	if d.fromFile() {
		next.Declaration = *d.declared
	}
	if d.command.UpdateEnv || d.fromFile() {
		next.Shell = last.Shell.With(d.command.Shell)
	}
	if d.command.Environment != nil {
		next.Environment = *d.command.Environment
	}
	err := next.Spec.Apply(d.command.Changes)
	if d.declared != nil && d.declared.File == "" { // A script's path is from the caller's folder.
		next.Spec.Script, next.Spec.Cwd = d.declared.Spec.Script, d.declared.Spec.Cwd
	}
	next.Spec.Name = last.Spec.Name
	return next, err
}

func (d *deployment) resolve(last revision.Source) (*revision.Revision, error) {
	source, err := d.source(last)
	if err != nil {
		return nil, err
	}
	return revision.Resolve(source)
}

func (d *deployment) fromFile() bool { return d.declared != nil && d.declared.File != "" }

func (d *deployment) changes() bool {
	return d.declared != nil || len(d.command.Changes) > 0 || d.command.UpdateEnv || d.command.Environment != nil
}

func (d *deployment) setsCount() bool {
	return d.fromFile() || changesKey(d.command.Changes, "instances")
}

func changesKey(changes ipc.Settings, name string) bool {
	for spelled := range changes {
		if key, _ := ipc.FindKey(spelled); key.Name == name {
			return true
		}
	}
	return false
}
