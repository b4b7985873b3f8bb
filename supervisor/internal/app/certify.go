package app

import (
	"context"

	"gpm/supervisor/internal/revision"
)

func (h *host) Certify(r *revision.Revision) ([]string, error) {
	var warnings []string
	err := h.aside(func(ctx context.Context) (err error) {
		warnings, err = h.app.balancer.Certify(ctx, r)
		return err
	})
	if err != nil {
		return nil, err
	}
	return warnings, nil
}
