// Package inventory lists what a move must carry from one management cluster to
// another, and says what has not arrived.
package inventory

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	infrav1 "github.com/beskar7-lab/beskar7/api/v1beta2"
)

// Inventory is the default namespace of one management cluster, at one time.
type Inventory struct {
	Cluster string
	Hosts   map[string]Host
	// Secrets has a digest of each one's data.
	Secrets map[string]string
	// Machines has each one's phase.
	Machines map[string]string
}

// Host is what a move must keep of a PhysicalHost.
type Host struct {
	State, Consumer string
	// Report is a digest of its inspection report, if it has one.
	Report string
	// Secrets are those that it names or owns.
	Secrets []string
	// Connection is its condition RedfishConnectionReady.
	Connection metav1.Condition
}

// Take lists what a cluster holds.
func Take(ctx context.Context, cluster string, c client.Reader) (Inventory, error) {
	var (
		hosts    infrav1.PhysicalHostList
		secrets  corev1.SecretList
		machines clusterv1.MachineList
	)
	inv := Inventory{Cluster: cluster, Hosts: map[string]Host{}, Secrets: map[string]string{}, Machines: map[string]string{}}
	for _, list := range []client.ObjectList{&hosts, &secrets, &machines} {
		if err := c.List(ctx, list, client.InNamespace(metav1.NamespaceDefault)); err != nil {
			return inv, fmt.Errorf("%s does not say what it holds: %w", cluster, err)
		}
	}
	for _, secret := range secrets.Items {
		inv.Secrets[secret.Name] = digest(secret.Data)
	}
	for _, machine := range machines.Items {
		inv.Machines[machine.Name] = machine.Status.Phase
	}
	for _, host := range hosts.Items {
		inv.Hosts[host.Name] = describe(host, secrets.Items)
	}
	return inv, nil
}

func describe(object infrav1.PhysicalHost, secrets []corev1.Secret) Host {
	connection := object.Spec.RedfishConnection
	host := Host{State: string(object.Status.State), Secrets: []string{connection.CredentialsSecretRef}}
	if connection.CABundleSecretRef != "" {
		host.Secrets = append(host.Secrets, connection.CABundleSecretRef)
	}
	for _, secret := range secrets {
		if slices.ContainsFunc(secret.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == object.UID }) {
			host.Secrets = append(host.Secrets, secret.Name)
		}
	}
	if object.Spec.ConsumerRef != nil {
		host.Consumer = object.Spec.ConsumerRef.Name
	}
	if object.Status.InspectionReport != nil {
		host.Report = digest(object.Status.InspectionReport)
	}
	if found := meta.FindStatusCondition(object.Status.Conditions, infrav1.RedfishConnectionReadyCondition); found != nil {
		host.Connection = *found
	}
	return host
}

func digest(value any) string {
	text, _ := json.Marshal(value) // It came as JSON.
	return fmt.Sprintf("%x", sha256.Sum256(text))
}

// CheckHolds reports each way in which inv differs from what another cluster held
// before a move, apart from the Secrets that were meant to stay.
func (inv Inventory) CheckHolds(before Inventory, staying ...string) error {
	var errs []error
	differs := func(format string, args ...any) {
		errs = append(errs, fmt.Errorf("on %s, "+format, append([]any{inv.Cluster}, args...)...))
	}
	for _, name := range slices.Sorted(maps.Keys(before.Hosts)) {
		was := before.Hosts[name]
		switch now, has := inv.Hosts[name]; {
		case !has:
			differs("%s is missing", name)
		case now.summary() != was.summary():
			differs("%s is %s, not %s", name, now.summary(), was.summary())
		case now.Report != was.Report:
			differs("%s does not have the inspection report that it had", name)
		}
	}
	for _, name := range before.hostSecrets(staying) {
		if now, has := inv.Secrets[name]; !has {
			differs("the Secret %s is missing", name)
		} else if now != before.Secrets[name] {
			differs("the Secret %s has other data", name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(before.Machines)) {
		if now, has := inv.Machines[name]; !has {
			differs("the Machine %s is missing", name)
		} else if now != before.Machines[name] {
			differs("the Machine %s is %q, not %s", name, now, before.Machines[name])
		}
	}
	return errors.Join(errs...)
}

// Left names the hosts, their Secrets and the Machines that inv, the source, still
// holds of what it held before a move.
func (inv Inventory) Left(before Inventory) []string {
	var left []string
	for _, name := range before.hostSecrets(nil) {
		if _, has := inv.Secrets[name]; has {
			left = append(left, "secret/"+name)
		}
	}
	for name := range inv.Hosts {
		left = append(left, "physicalhost/"+name)
	}
	for name := range inv.Machines {
		left = append(left, "machine/"+name)
	}
	slices.Sort(left)
	return left
}

// CheckConnected reports the hosts whose BMCs the cluster's provider has not reached.
func (inv Inventory) CheckConnected() error {
	var errs []error
	for _, name := range slices.Sorted(maps.Keys(inv.Hosts)) {
		if connection := inv.Hosts[name].Connection; connection.Status != metav1.ConditionTrue {
			errs = append(errs, fmt.Errorf("%s has not reached the BMC of %s: %s %s", inv.Cluster, name, connection.Reason, connection.Message))
		}
	}
	return errors.Join(errs...)
}

func (inv Inventory) hostSecrets(except []string) (names []string) {
	for _, host := range inv.Hosts {
		names = append(names, host.Secrets...)
	}
	names = slices.DeleteFunc(names, func(name string) bool { return inv.Secrets[name] == "" || slices.Contains(except, name) })
	return slices.Compact(slices.Sorted(slices.Values(names)))
}

func (h Host) summary() string {
	state := cmp.Or(h.State, "new")
	if h.Consumer != "" {
		return state + " for " + h.Consumer
	}
	return state
}

// Row is one line of a table for people.
type Row struct{ Name, Value string }

// Rows summarizes the inventory.
func (inv Inventory) Rows() []Row {
	rows := []Row{{"Management cluster", inv.Cluster}}
	for _, name := range slices.Sorted(maps.Keys(inv.Hosts)) {
		host := inv.Hosts[name]
		held := slices.DeleteFunc(slices.Clone(host.Secrets), func(secret string) bool { return inv.Secrets[secret] == "" })
		report := "none"
		if host.Report != "" {
			report = host.Report[:8]
		}
		rows = append(rows, Row{name, host.State}, Row{name + " Secrets", fmt.Sprintf("%d of %d", len(held), len(host.Secrets))},
			Row{name + " report", report}, Row{name + " BMC", host.Connection.Reason})
	}
	for _, name := range slices.Sorted(maps.Keys(inv.Machines)) {
		rows = append(rows, Row{"Machine " + name, inv.Machines[name]})
	}
	return rows
}

// Column is how things stood at one moment.
type Column struct {
	Title string
	Rows  []Row
}

// Table sets columns side by side. A row that one lacks shows a dash there.
func Table(columns []Column) string {
	var names []string
	values := map[string][]string{}
	titles := []string{""}
	for i, column := range columns {
		titles = append(titles, strings.ToUpper(column.Title))
		for _, row := range column.Rows {
			if values[row.Name] == nil {
				names, values[row.Name] = append(names, row.Name), slices.Repeat([]string{"-"}, len(columns))
			}
			values[row.Name][i] = cmp.Or(row.Value, "-")
		}
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 3, ' ', 0)
	fmt.Fprintln(table, strings.Join(titles, "\t"))
	for _, name := range names {
		fmt.Fprintln(table, name+"\t"+strings.Join(values[name], "\t"))
	}
	_ = table.Flush() // A Builder takes every write.
	return text.String()
}
