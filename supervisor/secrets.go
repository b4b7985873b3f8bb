package supervisor

import (
	"errors"

	"gpm/ipc"
	"gpm/supervisor/secret"
)

// Masker knows the secrets of the app with that name. It is nil for a deleted app, and then goes by form alone.
func (s *Supervisor) Masker(name string) *secret.Masker {
	if a := s.fleet.Named(name); a != nil {
		return a.Masker()
	}
	return nil
}

// maskerOf knows the secrets that a command brings, which no app has yet.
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

// maskRefusal is for an error that may quote a setting.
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
		plan.Changes, plan.Warnings = brought.Each(known.Each(plan.Changes)), brought.Each(known.Each(plan.Warnings))
	}
}
