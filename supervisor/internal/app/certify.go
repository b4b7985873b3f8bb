package app

import (
	"context"

	"gpm/supervisor/internal/revision"
)

func (m *machine) Certify(r *revision.Revision) ([]string, error) {
	var warnings []string
	err := m.aside(func(ctx context.Context) (err error) {
		warnings, err = m.app.balancer.Certify(ctx, r)
		return err
	})
	if err != nil {
		return nil, err
	}
	return warnings, nil
}
