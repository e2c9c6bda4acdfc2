package run

import (
	"context"
	"errors"
	"time"

	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/api/wire"
	"github.com/beskar7-lab/beskar7/provider/internal/bmc/redfish"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership"
	"github.com/beskar7-lab/beskar7/provider/internal/ownership/identity"
	"github.com/beskar7-lab/beskar7/provider/internal/run/token"
)

// ErrOtherMethod closes the boot route to a host that uses virtual media, and the media route to any other.
const ErrOtherMethod token.Denied = "the host has another boot method"

// Media makes the media of runs.
type Media interface {
	// Prepare fetches the run's base image, and checks that its medium can be made. Its error holds no secret.
	Prepare(ctx context.Context, r *Run) (token.Medium, error)
	// URL returns the address of the medium that the run's credentials open. It must not be logged.
	URL(r *Run) string
}

// MediumError says why a run's medium cannot be made. Nothing has been written to the BMC.
type MediumError struct{ error }

// IsMediumError reports whether err is or wraps a MediumError.
func IsMediumError(err error) bool { return errors.As(err, new(MediumError)) }

// Waives reports whether a problem does not count against a host. What an operator inserts or
// turns on while a server runs is their business, until it is to be booted again.
func Waives(host *infrav1.PhysicalHost, problem redfish.BootProblem) bool {
	started := lifecycle.HasBooted(&host.Status) && host.Spec.ConsumerRef != nil || ownership.JobOf(host).Running()
	return consented(host, problem) ||
		started && (problem.Reason == infrav1.SecureBootNeedsVirtualMediaReason || problem.Reason == infrav1.VirtualMediaInUseReason ||
			problem.Reason == infrav1.BootModeUnavailableReason)
}

// consented reports whether a host may be booted in spite of a problem.
func consented(host *infrav1.PhysicalHost, problem redfish.BootProblem) bool {
	switch problem.Reason {
	case infrav1.SecureBootNeedsVirtualMediaReason:
		return ownership.HasSignedNetworkBoot(host)
	case infrav1.VirtualMediaInUseReason:
		return ownership.MayEjectForeign(host) || problem.Unnamed && owesEjectHere(host)
	}
	return false
}

// Ejection covers the host's own medium, on the server that its record names.
func Ejection(host *infrav1.PhysicalHost) redfish.Ejection {
	record := ownership.MediumOf(host)
	return redfish.Ejection{File: wire.MediaFile(host.Namespace, host.Name), Unnamed: record != nil && !record.ByName}
}

// owesEjectHere reports whether an unnamed medium in the host's present server counts as its own.
// The address of a free host may lead to another server than it did at the insert.
func owesEjectHere(host *infrav1.PhysicalHost) bool {
	return Ejection(host).Unnamed && !identity.Distinct(ownership.MediumOf(host).Identity, ownership.Observed(host))
}

// confirmEject reads the consent to eject again, since it can be withdrawn while the base image is fetched.
func (s Store) confirmEject(ctx context.Context, server *redfish.Client, r *Run) error {
	if !ownership.MayEjectForeign(r.Host) {
		return nil
	}
	latest := &infrav1.PhysicalHost{}
	if err := s.Live.Get(ctx, client.ObjectKeyFromObject(r.Host), latest); err != nil || ownership.MayEjectForeign(latest) {
		return err
	}
	r.Host = r.Host.DeepCopy()
	delete(r.Host.Annotations, infrav1.AllowEjectAnnotation)
	return checkBoot(ctx, server, r.Host)
}

// startFromMedium boots a server that is off. A BMC may download the medium as it is inserted,
// so the credentials come first. The debt of an eject is stored before it can arise.
func (s Store) startFromMedium(ctx context.Context, server *redfish.Client, r *Run, medium token.Medium, timeouts Timeouts) (err error) {
	which := Ejection(r.Host)
	which.Unnamed, which.Foreign = owesEjectHere(r.Host), ownership.MayEjectForeign(r.Host)
	if _, err := server.EjectMedia(ctx, which); err != nil {
		return err
	}
	if err := s.recordMedium(ctx, r, false); err != nil {
		return err
	}
	if r.Credentials, err = s.Issue(ctx, r.Host, r.Purpose.name, r.Machine, timeouts, time.Now()); err != nil {
		return err
	}
	mount := func() error { return s.Mount(ctx, r.Credentials, medium, r.Settings()) }
	if err := s.updateCredentials(ctx, r, mount); err != nil {
		return err
	}
	if err := server.InsertMedium(ctx, s.media.URL(r)); err != nil {
		return err
	}
	lasting, err := server.SetMediaBoot(ctx)
	if lasting && err == nil && r.Machine != nil {
		err = s.recordMedium(ctx, r, true)
	}
	if err != nil {
		return err
	}
	if err := server.SetBootMode(ctx, r.Host.Spec.BootMode); err != nil {
		return err
	}
	medium.Ready = true
	if err := s.updateCredentials(ctx, r, mount); err != nil {
		return err
	}
	if err := server.PowerOn(ctx); err != nil {
		return err
	}
	return s.noteMediumBoot(ctx, r)
}

// recordMedium writes even if the run's host shows the record, because that host may be from a cache.
func (s Store) recordMedium(ctx context.Context, r *Run, lasting bool) error {
	before, after := r.Host.DeepCopy(), r.Host.DeepCopy()
	ownership.ForgetMedium(before)
	ownership.RecordMedium(after, r.Machine, lasting)
	return s.Client.Patch(ctx, after, client.MergeFrom(before))
}

// noteMediumBoot uses up the nonce of a server that was started from its medium, so that
// another boot gets another key. A fetch does not show a boot: it may come before the power-on.
func (s Store) noteMediumBoot(ctx context.Context, r *Run) error {
	if r.Credentials.Medium() == nil {
		return nil
	}
	return s.updateCredentials(ctx, r, func() error { return s.Consume(ctx, r.Credentials, "", r.Credentials.Served(), time.Now()) })
}

// updateCredentials repeats a write that lost to the host controller's or the inspector's.
func (s Store) updateCredentials(ctx context.Context, r *Run, write func() error) error {
	stale := false
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		if stale {
			latest, err := s.Get(ctx, r.Host)
			if err != nil {
				return err
			}
			r.Credentials = latest
		}
		stale = true
		return write()
	})
}

// OwnsBoot reports whether a server that is on can only have been started into this run. A
// medium's credentials do not show that, since its insert comes after them and may fail for days.
func (r *Run) OwnsBoot() bool {
	if !r.Issued() {
		return false
	}
	medium := r.Credentials.Medium()
	return medium != nil && medium.Ready || medium == nil && !r.Host.UsesMedia() || r.Credentials.Consumed()
}

// NeedsMedium reports whether the run keeps its medium. The credentials must have been loaded.
func (r *Run) NeedsMedium() bool {
	return r.Credentials.Current() && !r.Ended() && r.wanted() && !r.AwaitsEject()
}

// AwaitsEject reports whether the medium has to go before the OS is written. With an override
// that lasts, the restart at the end would boot it again, in place of the OS. The inspector
// has reported by then, and runs from memory.
func (r *Run) AwaitsEject() bool {
	medium := ownership.MediumOf(r.Host)
	return medium != nil && medium.Lasting && r.in(Validating)
}
