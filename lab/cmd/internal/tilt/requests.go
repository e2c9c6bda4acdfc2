package tilt

import (
	"context"

	"github.com/beskar7-lab/beskar7/lab/internal/cluster/deploy"
)

// Erase asks the provider to erase a free host, and does not wait.
func (l *Loop) Erase(ctx context.Context, name string) error {
	return l.request(ctx, name, "Asking for an erase of ", deploy.CleaningRequest)
}

// Inspect asks the provider to inspect a free host, and does not wait.
func (l *Loop) Inspect(ctx context.Context, name string) error {
	return l.request(ctx, name, "Asking for an inspection of ", deploy.InspectionRequest)
}

func (l *Loop) request(ctx context.Context, name, text string, setting deploy.HostSetting) error {
	c, err := l.findFree(ctx, name)
	if err != nil {
		return err
	}
	return l.step(ctx, text+name, func() error { return deploy.Target{Client: c}.SetOnHost(ctx, name, setting, deploy.NewRequest()) })
}
