package supervisor

import (
	"errors"

	"gpm/ipc"
	"gpm/supervisor/secret"
)

// Masker returns a masker for the secrets of the app with this name.
// For a deleted app it returns nil. A nil masker hides only the text that looks like a secret.
func (s *Supervisor) Masker(name string) *secret.Masker {
	if a := s.fleet.Named(name); a != nil {
		return a.Masker()
	}
	return nil
}

// maskerOf returns a masker for the secrets in a command, which no app has yet.
func maskerOf(command *ipc.Command) *secret.Masker {
	set := secret.Set{}
	for i := range command.Apps {
		set.AddSpec(&command.Apps[i].Spec)
	}
	for key, value := range command.Changes {
		var changed ipc.Spec
		if changed.Apply(ipc.Settings{key: value}) == nil {
			set.AddSpec(&changed)
		}
	}
	return secret.NewMasker(set)
}

// maskRefusal masks an error that may quote a setting.
func (s *Supervisor) maskRefusal(err error, brought *secret.Masker) error {
	if refusal, known := errors.AsType[*ipc.Error](err); known {
		return brought.Failure(s.Masker(refusal.App).Failure(refusal))
	}
	return err
}

// maskPlans masks the old and the new value of each setting.
func (s *Supervisor) maskPlans(plans []ipc.Plan, brought *secret.Masker) {
	for i := range plans {
		plan := &plans[i]
		known := s.Masker(plan.App)
		plan.Changes = brought.Each(known.Each(plan.Changes))
		plan.Warnings = brought.Each(known.Each(plan.Warnings))
	}
}
