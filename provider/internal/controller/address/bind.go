package address

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
	"github.com/beskar7-lab/beskar7/internal/truncate"
	"github.com/beskar7-lab/beskar7/provider/internal/lifecycle"
	"github.com/beskar7-lab/beskar7/provider/internal/run/network"
)

// wait is why an address cannot be had yet.
type wait lifecycle.Condition

func (w *wait) Error() string { return w.Message }

func waitFor(reason, format string, args ...any) error {
	return &wait{Reason: reason, Message: truncate.End(fmt.Sprintf(format, args...), maxMessageSize, "...")}
}

// bind adds to the record all the addresses that it wants, or else says there what it waits
// for. Until all have come none is held, so a machine that gives up leaves nothing behind.
func (r *reconciler) bind(ctx context.Context, host *infrav1.PhysicalHost, record *network.Record) error {
	var addresses []network.Address
	record.Wait = nil
	for _, want := range record.Wants(host.Name) {
		address, err := network.Address{Address: want.Fixed}, error(nil)
		if want.Claim != "" {
			address, err = r.claim(ctx, host, record.Cluster, want)
		}
		if err == nil && !holds(host, address.Address.Addr()) {
			err = r.checkFree(ctx, host, address)
		}
		if why, ok := errors.AsType[*wait](err); ok {
			record.Wait = cmp.Or(record.Wait, (*lifecycle.Condition)(why))
		} else if err != nil {
			return err
		}
		addresses = append(addresses, address)
	}
	if record.Wait != nil {
		return nil
	}
	for _, address := range addresses {
		if err := r.markGiven(ctx, host.Namespace, address); err != nil {
			return err
		}
		r.granted[grant{host.Namespace, address.Address.Addr()}] = host.Name
		record.Addresses = append(slices.DeleteFunc(record.Addresses, func(held network.Address) bool {
			return held.Claim == address.Claim && held.Address == address.Address
		}), address)
	}
	record.Bound = true
	return nil
}

// checkFree returns a wait if another host of the namespace holds the address. A pool gives
// out such an address if pools overlap, or if its claim was deleted by hand or left out of a move.
func (r *reconciler) checkFree(ctx context.Context, host *infrav1.PhysicalHost, address network.Address) error {
	ip := address.Address.Addr()
	holder, err := r.holder(ctx, host, ip)
	switch {
	case err != nil || holder == "":
		return err
	case address.Claim == "":
		return waitFor(infrav1.IPAddressInUseReason, "Host %s holds %s until it has been released and erased. "+
			"Give each machine an address of its own, or see the annotation %s", holder, ip, infrav1.ReleaseAddressesAnnotation)
	}
	return waitFor(infrav1.IPAddressInUseReason, "IPAddressClaim %s was given %s, which host %s still holds. "+
		"Exclude that address from the pool, and delete this claim", address.Claim, ip, holder)
}

// holder names another host that holds an address, if there is one.
func (r *reconciler) holder(ctx context.Context, host *infrav1.PhysicalHost, ip netip.Addr) (string, error) {
	cached, err := r.hostsWith(ctx, host.Namespace, ip.String())
	if err != nil {
		return "", err
	}
	for i := range cached {
		if name := cached[i].Name; name != host.Name {
			return name, nil
		}
	}
	last, ok := r.granted[grant{host.Namespace, ip}]
	if !ok || last == host.Name {
		return "", nil
	}
	other := &infrav1.PhysicalHost{}
	if err := r.live.Get(ctx, client.ObjectKey{Namespace: host.Namespace, Name: last}, other); err != nil || !holds(other, ip) {
		return "", client.IgnoreNotFound(err)
	}
	return last, nil
}
